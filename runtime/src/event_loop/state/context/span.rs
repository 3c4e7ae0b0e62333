//! The tracing span that follows a callback or a task.
//!
//! A job that opens a span and then schedules its own next run would nest its spans without end, and
//! each keeps its parent open. So a line of work, in which each piece opens a span inside the one that
//! it inherited, starts again from no span after a fixed number of them.

use crate::util::on_drop::OnDrop;
use std::cell::Cell;
use std::num::NonZeroU64;

use tracing::Span;

const MAX_GENERATIONS: u32 = 32;

thread_local! {
    /// The id of the span that the running code inherited, and that span's place in its line.
    static INHERITED: Cell<(Option<NonZeroU64>, u32)> = const { Cell::new((None, 0)) };
}

pub(super) struct InheritedSpan {
    span: Span,
    generation: u32,
}

impl InheritedSpan {
    pub(super) fn current() -> Self {
        let (span, (inherited, generation)) = (Span::current(), INHERITED.get());
        let generation = generation + u32::from(id_of(&span) != inherited);
        if generation > MAX_GENERATIONS {
            Self { span: Span::none(), generation: 0 }
        } else {
            Self { span, generation }
        }
    }

    pub(super) fn in_scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = INHERITED.replace((id_of(&self.span), self.generation));
        let _restore = OnDrop(move || INHERITED.set(outer));
        self.span.in_scope(body)
    }
}

fn id_of(span: &Span) -> Option<NonZeroU64> {
    span.id().map(|id| id.into_non_zero_u64())
}
