//! The command line.

use std::convert::Infallible;
use std::path::PathBuf;

use crate::cli::{self, Arguments};

pub(crate) const USAGE: &str = "\
usage: http_server ADDRESS [--workers N] [--dir PATH]

  ADDRESS      where to listen, such as 127.0.0.1:8080, unless systemd passes a socket
  --workers N  how many loops serve it (default 1, at most 1024)
  --dir PATH   the directory behind /files (default none)

  GET  /data          {\"message\":\"hello\"}
  POST /echo          the request's body, as it arrives
  GET  /delay/{ms}    an answer after that long, up to ten minutes
  GET  /files/{path}  a file under the directory, unless it is a dotfile
  GET  /metrics       the loops' metrics, for Prometheus

SIGTERM or Ctrl-C stops it once the requests in flight are answered.
";

pub(crate) struct Options {
    pub(crate) address: String,
    pub(crate) workers: usize,
    pub(crate) directory: Option<PathBuf>,
}

impl Options {
    pub(crate) fn parse(mut arguments: Arguments) -> cli::Result<Self> {
        let mut value = |name| arguments.opt_value_from_os_str(name, |value| Ok::<_, Infallible>(value.to_owned()));
        let workers = value("--workers")?.map_or(Ok(1), |text| {
            let count = text.to_str().and_then(|text| text.parse().ok()).filter(|count| (1..=1024).contains(count));
            count.ok_or(format!("--workers takes a number from 1 to 1024, not {text:?}"))
        })?;
        let directory = value("--dir")?.map(PathBuf::from);
        if let Some(path) = &directory {
            path.read_dir().map_err(|error| format!("cannot serve {}: {error}", path.display()))?;
        }
        let [address] = cli::operands(arguments, ["ADDRESS"])?;
        Ok(Self { address: address.to_string_lossy().into_owned(), workers, directory })
    }
}
