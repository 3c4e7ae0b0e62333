//! A request that has gone out, until both its upload and its response are over.

use std::pin::pin;
use std::time::Duration;

use super::background;
use super::pool::Lease;
use super::settings::ClientSettings;
use super::upload::UploadProgress;
use crate::event_loop::state;
use crate::http::StatusCode;

/// Dropping it stops the upload.
pub(super) struct InFlight {
    pub(super) lease: Lease,
    pub(super) upload: UploadProgress,
    status: Option<StatusCode>,
    response_timeout: Duration,
}

impl InFlight {
    pub(super) fn new(lease: Lease, upload: UploadProgress, settings: &ClientSettings) -> Self {
        Self { lease, upload, status: None, response_timeout: settings.response_timeout }
    }

    pub(super) fn note_status(&mut self, status: StatusCode) {
        self.status = Some(status);
    }

    /// The whole response has come. A server that has accepted the request may still be reading its body, so that
    /// upload goes on for as long as it moves.
    pub(super) fn finish(self) {
        if !self.upload.is_over() && self.status.is_some_and(|status| status.is_success()) && state::is_inside_runtime()
        {
            background::spawn("HTTP client upload", async move {
                let this = self;
                this.upload.timeout(this.response_timeout, pin!(this.upload.wait_until_over())).await
            });
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let is_uploading = !self.upload.is_over();
        if (is_uploading || self.status.is_none()) && !self.lease.connection().is_http2() {
            self.lease.retire();
        }
        if is_uploading {
            self.upload.stop();
        }
    }
}
