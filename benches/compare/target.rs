//! Targets, and what counts as meeting one.

use std::fmt;

/// Timings that differ by less than this factor are a tie.
const TIE: f64 = 1.15;

pub(crate) const RULE: &str = "Timings less than 15% apart are a tie, which meets only \"level with\". \"Ahead of\" \
    needs a lead of 15%, and a multiple needs the medians to reach it. Bytes and counts have no ties. \
    Where a peer runs in several forms, the target is judged against the best of them.";

/// Ratios are the peer's figure over phaseloop's, so more is better.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Times(f64, &'static str),
    AheadOf(&'static str),
    /// Or better.
    LevelWith(&'static str),
    WithinPercentOf(f64, &'static str),
    /// A limit on one of phaseloop's own figures.
    AtMost(f64, &'static str),
    AtLeast(f64, &'static str),
    /// In a row of growth, phaseloop's last step is level with its first, or better.
    Flat,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Met,
    MetByTie,
    MissedNarrowly,
    Missed,
}

impl Target {
    /// `reached` is the ratio, or for a limit the figure.
    pub(crate) fn judge(self, reached: f64, is_timing: bool) -> Verdict {
        let noise = if is_timing { TIE } else { 1.0 };
        let (goal, is_met) = match self {
            Self::AtMost(limit, _) => return if reached <= limit { Verdict::Met } else { Verdict::Missed },
            Self::AtLeast(limit, _) => return if reached >= limit { Verdict::Met } else { Verdict::Missed },
            Self::Times(goal, _) => (goal, reached >= goal),
            Self::WithinPercentOf(percent, _) => (100.0 / (100.0 + percent), reached >= 100.0 / (100.0 + percent)),
            Self::AheadOf(_) | Self::LevelWith(_) | Self::Flat => (1.0, reached > noise),
        };
        match (is_met, reached * noise > goal, self) {
            (true, ..) => Verdict::Met,
            (_, true, Self::LevelWith(_) | Self::Flat) => Verdict::MetByTie,
            (_, true, _) => Verdict::MissedNarrowly,
            _ => Verdict::Missed,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Met => "met",
            Self::MetByTie => "tie, so met",
            Self::MissedNarrowly => "missed, by under 15%",
            Self::Missed => "missed",
        })
    }
}
