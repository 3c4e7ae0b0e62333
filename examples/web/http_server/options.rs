//! The command line.

use std::convert::Infallible;
use std::path::PathBuf;

pub(crate) const USAGE: &str = "\
usage: http_server [ADDRESS] [--workers N] [--dir PATH]

  ADDRESS      where to listen (default 127.0.0.1:8080), unless systemd passes a socket
  --workers N  how many loops serve it (default 1, at most 1024)
  --dir PATH   the directory behind /files (default none)

  GET  /data          {\"message\":\"hello\"}
  POST /echo          the request's body, as it arrives
  GET  /delay/{ms}    an answer after that long, up to ten minutes
  GET  /files/{name}  a regular file in the directory; links are not followed
  GET  /metrics       the loops' metrics, for Prometheus

SIGTERM or Ctrl-C stops it once the requests in flight are answered.
";

pub(crate) struct Options {
    pub(crate) address: String,
    pub(crate) workers: usize,
    pub(crate) directory: Option<PathBuf>,
}

impl Options {
    /// `None` asks for help.
    pub(crate) fn from_arguments() -> Result<Option<Self>, String> {
        let mut arguments = pico_args::Arguments::from_env();
        if arguments.contains(["-h", "--help"]) {
            return Ok(None);
        }
        let mut value = |name| {
            let value = arguments.opt_value_from_os_str(name, |value| Ok::<_, Infallible>(value.to_owned()));
            value.map_err(|error| error.to_string())
        };
        let workers = value("--workers")?.map_or(Ok(1), |text| {
            let count = text.to_str().and_then(|text| text.parse().ok()).filter(|count| (1..=1024).contains(count));
            count.ok_or(format!("--workers takes a number from 1 to 1024, not {text:?}"))
        })?;
        let directory = value("--dir")?.map(PathBuf::from);
        if let Some(path) = &directory {
            path.read_dir().map_err(|error| format!("cannot serve {}: {error}", path.display()))?;
        }

        let rest = arguments.finish();
        if let Some(extra) = rest.iter().find(|word| word.as_encoded_bytes().starts_with(b"-")).or(rest.get(1)) {
            return Err(format!("unexpected argument {extra:?}"));
        }
        let address = rest.first().map_or("127.0.0.1:8080".into(), |word| word.to_string_lossy()).into_owned();
        Ok(Some(Self { address, workers, directory }))
    }
}
