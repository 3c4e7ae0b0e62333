//! Targets, and what counts as meeting one.

use std::fmt;

/// Timings that differ by less than this factor are a tie.
pub(crate) const TIE: f64 = 1.15;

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

impl Verdict {
    pub(crate) fn is_met(&self) -> bool {
        matches!(self, Self::Met | Self::MetByTie)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Met => "met",
            Self::MetByTie => "tie",
            Self::MissedNarrowly => "missed narrowly",
            Self::Missed => "missed",
        })
    }
}
