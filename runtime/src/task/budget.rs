//! Lets any future spend its task's budget, so that one which is always ready still yields.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use crate::event_loop::state;

/// Spends one of the 128 operations that a poll of a task may do, and yields first if none is left.
///
/// Call it in a loop that might otherwise never wait. It is much cheaper than
/// [`yield_now`](crate::yield_now), which waits every time. Outside a runtime it does nothing.
///
/// ```
/// use phaseloop::{task::consume_budget, time::timeout};
///
/// let endless = async {
///     loop {
///         consume_budget().await;
///     }
/// };
/// phaseloop::block_on(async { timeout(std::time::Duration::from_millis(1), endless).await.unwrap_err() });
/// ```
pub async fn consume_budget() {
    poll_fn(|cx| poll_cooperative(cx, |_| Poll::Ready(()))).await;
}

/// Runs a future of another library under the task's budget, as this crate's own operations run.
///
/// `future` is not polled while the budget is spent, and it costs one operation when it ends. This is
/// as cancel safe as `future`. Outside a runtime it changes nothing.
///
/// ```
/// use futures::StreamExt;
/// use phaseloop::{task::cooperative, time::timeout};
///
/// let mut always_ready = futures::stream::repeat(1);
/// let endless = async { while cooperative(always_ready.next()).await.is_some() {} };
/// phaseloop::block_on(async { timeout(std::time::Duration::from_millis(1), endless).await.unwrap_err() });
/// ```
pub async fn cooperative<F: IntoFuture>(future: F) -> F::Output {
    let mut future = pin!(future.into_future());
    poll_fn(|cx| poll_cooperative(cx, |cx| future.as_mut().poll(cx))).await
}

/// A poll that stays pending is free. Otherwise a task that waits for many futures at once would spend
/// its budget on the first of them, and never reach the others.
pub(crate) fn poll_cooperative<T>(cx: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
    ready!(state::try_with(|state| state.poll_budget(cx)).unwrap_or(Poll::Ready(())));
    let output = ready!(poll(cx));
    state::try_with(|state| state.charge_budget(cx));
    Poll::Ready(output)
}
