//! Prometheus' text format.

use super::{Distribution, Snapshot};

pub(super) struct Scrape {
    pub(super) name: Option<String>,
    pub(super) total: Snapshot,
    pub(super) recent: Snapshot,
}

enum Value {
    Counter(fn(&Snapshot) -> f64),
    /// Of the recent window.
    Gauge(fn(&Snapshot) -> f64),
    Summary(fn(&Snapshot) -> &Distribution),
    ByPhase,
}

use Value::{ByPhase, Counter, Gauge, Summary};

const FAMILIES: &[(&str, &str, Value)] = &[
    ("loop_delay_seconds", "The busy time of a turn. Quantiles are shares of time.", Summary(|s| &s.loop_delay)),
    ("current_delay_seconds", "The loop delay of the running turn so far.", Gauge(|s| s.current_delay.as_secs_f64())),
    ("timer_delay_seconds", "How long after their deadlines timers fired.", Summary(|s| &s.timer_delay)),
    ("utilisation_ratio", "The share of recent time for which the loop was busy.", Gauge(Snapshot::utilisation)),
    ("phase_seconds_total", "Time spent in each phase, without sleep.", ByPhase),
    ("idle_seconds_total", "Time asleep, waiting for events.", Counter(|s| s.idle.as_secs_f64())),
    ("turns_total", "Turns of the loop.", Counter(|s| s.turns as f64)),
    ("tasks", "Unfinished tasks.", Gauge(|s| s.tasks as f64)),
    ("timers", "Timers and sleeps that wait.", Gauge(|s| s.timers as f64)),
    ("handles", "Open descriptors that the loop watches.", Gauge(|s| s.handles as f64)),
    ("deferred_polls_total", "Polls put off so that I/O and timers could run.", Counter(|s| s.deferred_polls as f64)),
    ("requests_shed_total", "HTTP requests refused because of overload.", Counter(|s| s.requests_shed as f64)),
    ("pool_queued_jobs", "Pool jobs that wait for a thread.", Gauge(|s| s.pool_queued as f64)),
    ("pool_running_jobs", "Pool jobs that are running.", Gauge(|s| s.pool_running as f64)),
    ("pool_wait_seconds", "How long pool jobs waited for a thread.", Summary(|s| &s.pool_wait)),
];

const QUANTILES: [f64; 5] = [0.5, 0.9, 0.99, 0.999, 1.0];

/// The format wants all the samples of one name together, so the loops are the inner cycle.
pub(super) fn render(scrapes: &[Scrape]) -> String {
    let mut text = String::new();
    for (family, help, value) in FAMILIES {
        let kind = match value {
            Counter(_) | ByPhase => "counter",
            Gauge(_) => "gauge",
            Summary(_) => "summary",
        };
        text += &format!("# HELP phaseloop_{family} {help}\n# TYPE phaseloop_{family} {kind}\n");
        for Scrape { name, total, recent } in scrapes {
            let mut sample = |suffix: &str, own_label: Option<String>, value: f64| {
                let labels: Vec<_> = name.iter().map(|name| label("loop", name)).chain(own_label).collect();
                let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
                text += &format!("phaseloop_{family}{suffix}{labels} {value}\n");
            };
            match value {
                Counter(read) => sample("", None, read(total)),
                Gauge(read) => sample("", None, read(recent)),
                ByPhase => total
                    .phases()
                    .for_each(|(phase, time)| sample("", Some(label("phase", &phase)), time.as_secs_f64())),
                Summary(read) => {
                    for quantile in QUANTILES {
                        let seconds = read(recent).percentile(quantile * 100.0).as_secs_f64();
                        sample("", Some(label("quantile", &quantile)), seconds);
                    }
                    sample("_sum", None, read(total).sum().as_secs_f64());
                    sample("_count", None, read(total).count() as f64);
                }
            }
        }
    }
    text
}

fn label(name: &str, value: &impl ToString) -> String {
    format!("{name}=\"{}\"", value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
