//! Staggered connection attempts, after RFC 8305.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use crate::net::address::no_address;
use crate::time::sleep;

/// How long an attempt goes on alone before the next one joins it.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) async fn first_to_connect<T, F>(
    addresses: Vec<SocketAddr>,
    attempt: impl Fn(SocketAddr) -> F,
) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut untried = alternate_families(addresses);
    let mut running: Vec<Pin<Box<F>>> = Vec::new();
    let mut failure: Option<io::Error> = None;
    loop {
        running.extend(untried.pop_front().map(|address| Box::pin(attempt(address))));
        if running.is_empty() {
            return Err(failure.unwrap_or_else(no_address));
        }
        let mut head_start = (!untried.is_empty()).then(|| Box::pin(sleep(HEAD_START)));
        let ended = poll_fn(|cx| {
            for index in 0..running.len() {
                if let Poll::Ready(result) = running[index].as_mut().poll(cx) {
                    drop(running.remove(index));
                    return Poll::Ready(Some(result));
                }
            }
            head_start.as_mut().map_or(Poll::Pending, |head_start| head_start.as_mut().poll(cx).map(|()| None))
        });
        match ended.await {
            Some(Ok(connection)) => return Ok(connection),
            // A refusal comes from the host, so it says more than a family that has no route here.
            Some(Err(error)) => {
                failure = failure.filter(|kept| kept.kind() == io::ErrorKind::ConnectionRefused).or(Some(error));
            }
            None => {}
        }
    }
}

/// Keeps the first address first, and the order within each family.
fn alternate_families(addresses: Vec<SocketAddr>) -> VecDeque<SocketAddr> {
    let prefers_v6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (preferred, others): (Vec<_>, Vec<_>) = addresses.into_iter().partition(|to| to.is_ipv6() == prefers_v6);
    let mut others = others.into_iter();
    let mut order: VecDeque<_> = preferred.into_iter().flat_map(|to| [Some(to), others.next()]).flatten().collect();
    order.extend(others);
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_alternate_from_the_first_address_on() {
        let parse = |list: &str| list.split(' ').map(|address| address.parse().unwrap()).collect::<Vec<_>>();
        let order = alternate_families(parse("[::1]:1 [::1]:2 127.0.0.1:3 127.0.0.1:4 127.0.0.1:5"));
        assert_eq!(order, parse("[::1]:1 127.0.0.1:3 [::1]:2 127.0.0.1:4 127.0.0.1:5"));
    }
}
