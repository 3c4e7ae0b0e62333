//! What one entry of a row runs.

use std::rc::Rc;

use anyhow::Result;

use crate::load::Client;
use crate::server::{Effort, Server};
use crate::workloads::Size;
use crate::workloads::measure::Sample;

pub(crate) type Measure = fn(&Server, Effort) -> Result<Sample>;

#[derive(Clone)]
pub(crate) enum Job {
    /// A workload, which measures itself in a process of its own.
    Work(&'static str, Size),
    /// A server under load: its CPU time for a request, the rate and the latency.
    Requests(Service, Rc<dyn Client>),
    /// A server, measured in a way of the row's own. The function runs on the load's CPU.
    Custom(Service, Measure),
}

/// A server of `servers/mod.rs`, on whichever runtime the entry names.
#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub(crate) name: &'static str,
    /// The service that it calls, and that one's runtime. It shares the load's CPU.
    pub(crate) upstream: Option<(&'static str, &'static str)>,
    /// The server and the load each have a CPU.
    pub(crate) is_pinned: bool,
}

impl Service {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, upstream: None, is_pinned: true }
    }

    pub(crate) const fn calling(self, service: &'static str, runtime: &'static str) -> Self {
        Self { upstream: Some((service, runtime)), ..self }
    }

    /// For a server that has several threads.
    pub(crate) const fn unpinned(self) -> Self {
        Self { is_pinned: false, ..self }
    }

    pub(crate) fn under(self, client: impl Client + 'static) -> Job {
        Job::Requests(self, Rc::new(client))
    }
}
