//! The real servers that the tests talk to.

use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::has_tool;

/// Returns the URL of PostgreSQL, or `None` if the test is to be skipped.
pub(crate) fn postgres_url() -> Option<String> {
    let Ok(settings) = std::env::var("PHASELOOP_POSTGRES") else {
        assert!(std::env::var_os("PHASELOOP_REQUIRE_TOOLS").is_none(), "PHASELOOP_POSTGRES is not set");
        eprintln!("skipped: PHASELOOP_POSTGRES is not set");
        return None;
    };
    let [user, password, host, port] = ["user=", "password=", "host=", "port="]
        .map(|name| settings.split(' ').find_map(|setting| setting.strip_prefix(name)).unwrap());
    Some(format!("postgres://{user}:{password}@{host}:{port}/postgres"))
}

pub(crate) fn deadpool(url: &str, size: usize) -> deadpool_postgres::Pool {
    let manager = deadpool_postgres::Manager::new(url.parse().unwrap(), deadpool_postgres::tokio_postgres::NoTls);
    let builder = deadpool_postgres::Pool::builder(manager).runtime(deadpool_postgres::Runtime::Tokio1);
    builder.max_size(size).build().unwrap()
}

/// On a Unix socket, so that it can come back at the same address.
pub(crate) struct Redis {
    process: Option<Child>,
    directory: tempfile::TempDir,
}

impl Redis {
    pub(crate) fn new() -> Option<Self> {
        let mut redis =
            has_tool("redis-server").then(|| Self { process: None, directory: tempfile::tempdir().unwrap() })?;
        redis.start();
        Some(redis)
    }

    pub(crate) fn url(&self) -> String {
        format!("redis+unix://{}/socket", self.directory.path().display())
    }

    pub(crate) fn client(&self) -> redis::Client {
        redis::Client::open(self.url()).unwrap()
    }

    pub(crate) fn start(&mut self) {
        let mut command = Command::new("redis-server");
        command.args(["--port", "0", "--unixsocket", "socket", "--save", ""]).current_dir(&self.directory);
        let process = self.process.insert(command.stdout(Stdio::null()).spawn().unwrap());
        while UnixStream::connect(self.directory.path().join("socket")).is_err() {
            assert_eq!(process.try_wait().unwrap(), None, "redis-server has ended");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = (process.kill(), process.wait());
        }
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
