//! How each figure is named and written.

pub(super) fn name(figure: &str) -> &str {
    match figure {
        "cpu" => "CPU",
        "longest" => "wall",
        "rate" => "requests/s",
        "polls" => "OS polls",
        "bytes" => "memory",
        "goodput" => "answered in time",
        "kept" => "kept after bursts",
        "regrowth" => "last peak ÷ first",
        other => other,
    }
}

pub(super) fn is_more_better(figure: &str) -> bool {
    matches!(figure, "goodput" | "rate")
}

pub(super) fn show(figure: &str, value: f64) -> String {
    match figure {
        "bytes" | "kept" => format!("{value:.0} B"),
        "goodput" => format!("{:.0}%", value * 100.0),
        "rate" => format!("{}k", three_digits(value / 1e3)),
        "syscalls" | "wakes" | "polls" | "regrowth" => format!("{value:.2}"),
        _ if value.abs() >= 1e6 => format!("{} ms", three_digits(value / 1e6)),
        _ if value.abs() >= 1e3 => format!("{} µs", three_digits(value / 1e3)),
        _ => format!("{} ns", three_digits(value)),
    }
}

pub(super) fn times(ratio: f64) -> String {
    format!("{}×", three_digits(ratio))
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value.abs() < 100.0) + usize::from(value.abs() < 10.0);
    format!("{value:.decimals$}")
}
