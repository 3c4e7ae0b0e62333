//! A stop by signal ends the process, whatever the program has forgotten.

use std::future::pending;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, ChildStderr, Stdio};
use std::time::{Duration, Instant};

use libc::{SIGINT, SIGTERM, c_int};
use phaseloop::cluster::Cluster;
use phaseloop::net::TcpListener;
use phaseloop::signal::{ctrl_c, termination};
use phaseloop::task::{CancellationToken, spawn_background, spawn_named};
use phaseloop::{Runtime, fs, http, set_interval, set_timeout, spawn, time, worker};

use crate::support::{Log, in_own_process, is_rerun, ms, rerun, virtual_runtime};
use crate::{os, sh};

const HOUR: Duration = Duration::from_secs(3600);
const REPORT: &str = "phaseloop: the stop has finished serving";

/// The calling test, run again as a server.
struct Program {
    child: Child,
    stderr: BufReader<ChildStderr>,
    address: SocketAddr,
}

impl Program {
    /// In the new process, runs `main` and exits. In this one, returns once the server has answered.
    fn start(main: impl FnOnce() -> io::Result<()>) -> Self {
        if is_rerun() {
            main().unwrap();
            std::process::exit(0);
        }
        let mut child = rerun().stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let program = Self { child, stderr, address: line.trim().parse().expect(&line) };
        // The second answer comes a whole turn after the server's start.
        (0..2).for_each(|_| assert!(io::read_to_string(program.request("/")).unwrap().ends_with("hello")));
        program
    }

    fn request(&self, path: &str) -> TcpStream {
        let mut client = TcpStream::connect(self.address).unwrap();
        write!(client, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        client
    }

    fn signal(&self, signal: c_int) {
        os::send(self.child.id(), signal);
    }

    fn next_line(&mut self) -> String {
        self.stderr.by_ref().lines().next().unwrap().unwrap()
    }

    /// Waits for a successful exit, and returns the rest of standard error.
    fn finish(&mut self) -> String {
        let text = io::read_to_string(&mut self.stderr).unwrap();
        assert!(self.child.wait().unwrap().success(), "{text}");
        text
    }

    fn stop(mut self, signal: c_int) -> String {
        self.signal(signal);
        self.finish()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    eprintln!("{}", listener.local_addr()?);
    Ok(listener)
}

/// `/slow` outlasts the second after which leftovers are named.
async fn serve(listener: TcpListener, stop: impl IntoFuture + 'static, timeout: Duration) -> io::Result<()> {
    let greet = async |request: http::Request| {
        if request.uri().path() == "/slow" {
            eprintln!("in flight");
            time::sleep(ms(1500)).await;
        }
        "hello"
    };
    http::serve(listener, greet).stop_on(stop).stop_timeout(timeout).await
}

struct SaysDropped;

impl Drop for SaysDropped {
    fn drop(&mut self) {
        eprintln!("dropped");
    }
}

fn forget_a_task() {
    let owned = SaysDropped;
    spawn_named("sweeper", async move {
        let _owned = owned;
        pending::<()>().await;
    });
}

#[test]
fn what_is_left_after_a_stop_is_named_and_dropped_at_the_deadline() {
    #[phaseloop::main]
    async fn main() -> io::Result<()> {
        forget_a_task();
        set_interval(ms(10), || ());
        let keep_alive = phaseloop::Handle::current().keep_alive();
        std::thread::spawn(move || (std::thread::sleep(HOUR), keep_alive));
        let (other, mut child) = (TcpListener::bind("127.0.0.1:0")?, sh("exec sleep 600").kill_on_drop(true).spawn()?);
        spawn(http::serve(other, async |_| "metrics").into_future());
        spawn(async move { child.wait().await });
        worker::Builder::new().name("indexer").spawn(pending::<()>)?;
        serve(listen()?, termination()?, ms(2000)).await
    }
    let (program, start) = (Program::start(main), Instant::now());
    let text = program.stop(SIGTERM);
    assert!(start.elapsed() >= ms(2000));
    assert_eq!(text.matches(REPORT).count(), 1, "{text}");
    for holder in ["task \"sweeper\"", "task \"indexer\"", "interval", "keep-alive", "TCP listener", "child process"] {
        assert!(text.contains(&format!("\n  {holder} made at {}:", file!())), "{holder}: {text}");
    }
    assert!(text.contains("spawn_background") && text.ends_with("dropped\n"), "{text}");
}

#[test]
fn the_report_comes_long_before_the_deadline() {
    #[phaseloop::main]
    async fn main() -> io::Result<()> {
        forget_a_task();
        serve(listen()?, ctrl_c(), HOUR).await
    }
    let (mut program, start) = (Program::start(main), Instant::now());
    program.signal(SIGINT);
    assert!(program.next_line().starts_with(REPORT) && start.elapsed() >= ms(1000));
    assert!(program.next_line().contains("sweeper"));
    assert!(program.child.try_wait().unwrap().is_none());
}

#[test]
fn a_drain_and_the_rest_of_main_are_not_leftovers() {
    #[phaseloop::main]
    async fn awaiting() -> io::Result<()> {
        spawn_background(pending::<()>());
        serve(listen()?, termination()?, Duration::ZERO).await?;
        time::sleep(ms(1500)).await;
        eprintln!("cleaned up");
        Ok(())
    }
    assert_eq!(Program::start(awaiting).stop(SIGTERM), "cleaned up\n");
}

#[test]
fn a_server_that_outlives_main_drains_in_silence() {
    #[phaseloop::main]
    async fn main() -> io::Result<()> {
        spawn(serve(listen()?, termination()?, HOUR));
        Ok(())
    }
    let mut program = Program::start(main);
    let slow = program.request("/slow");
    assert_eq!(program.next_line(), "in flight");
    assert_eq!(program.stop(SIGTERM), "");
    assert!(io::read_to_string(slow).unwrap().ends_with("hello"));
}

#[test]
fn writes_that_have_begun_finish_on_the_loop_and_on_its_workers() {
    const SIZE: usize = 32 << 20;
    /// Begins its write as it is dropped, which is as late as a write can begin.
    struct Journal(&'static str);
    impl Drop for Journal {
        fn drop(&mut self) {
            let path = std::env::temp_dir().join(format!("phaseloop-stop-{}-{}", std::process::id(), self.0));
            assert!(futures::FutureExt::now_or_never(fs::write(path, vec![7; SIZE])).is_none());
        }
    }
    async fn keep(journal: Journal) {
        let _journal = journal;
        pending().await
    }
    #[phaseloop::main]
    async fn main() -> io::Result<()> {
        spawn(keep(Journal("main")));
        worker::spawn(async || keep(Journal("worker")).await)?;
        serve(listen()?, termination()?, Duration::ZERO).await
    }
    let program = Program::start(main);
    let pid = program.child.id();
    program.stop(SIGTERM);
    let sizes = ["main", "worker"].map(|name| {
        let path = tempfile::TempPath::try_from_path(std::env::temp_dir().join(format!("phaseloop-stop-{pid}-{name}")));
        std::fs::metadata(path.unwrap()).map(|metadata| metadata.len() as usize).ok()
    });
    assert_eq!(sizes, [Some(SIZE); 2]);
}

/// Two workers, of which the first forgets a task.
async fn forgetful_cluster(server_timeout: Duration, cluster_timeout: Duration) -> io::Result<()> {
    let cluster = Cluster::new(listen()?).workers(2).stop_timeout(cluster_timeout);
    let serving = cluster.serve(async move |listener, index, stop| {
        if index == 0 {
            forget_a_task();
        }
        serve(listener, stop.cancelled_owned(), server_timeout).await
    });
    serving.await
}

#[track_caller]
fn assert_only_the_first_worker_is_named(text: &str) {
    assert_eq!(text.matches(REPORT).count(), 1, "{text}");
    assert!(text.contains("\"worker-0\"") && text.contains("1 thing holds") && text.contains("sweeper"), "{text}");
    assert!(text.ends_with("dropped\n"), "{text}");
}

#[test]
fn a_workers_leftovers_are_dropped_at_its_servers_deadline_and_the_stop_succeeds() {
    #[phaseloop::main]
    async fn main() -> io::Result<()> {
        forgetful_cluster(ms(100), HOUR).await
    }
    assert_only_the_first_worker_is_named(&Program::start(main).stop(SIGTERM));
}

#[test]
fn the_clusters_deadline_holds_for_its_workers_and_for_main() {
    #[phaseloop::main]
    async fn main() -> io::Result<()> {
        set_interval(HOUR, || ());
        forgetful_cluster(HOUR, ms(1500)).await
    }
    let text = Program::start(main).stop(SIGTERM);
    let (of_workers, of_main) = text.split_at(text.rfind(REPORT).unwrap());
    assert_only_the_first_worker_is_named(of_workers);
    assert!(of_main.contains("\n  interval made at"), "{text}");
}

/// Returns how many whole seconds a loop lives that has a timer for an hour.
fn lifetime(runtime: &Runtime, main: impl Future + 'static) -> u64 {
    let start = runtime.block_on(async { time::now() });
    runtime.run(|| {
        set_timeout(HOUR, || ());
        spawn(main);
    });
    runtime.block_on(async { time::elapsed(start).as_secs() })
}

#[test]
fn only_a_stop_by_signal_changes_liveness_and_only_once() {
    in_own_process(|| {
        let runtime = virtual_runtime();
        let bind = || TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(lifetime(&runtime, async move { serve(bind(), async {}, ms(5000)).await }), 3600);

        let pressed = ctrl_c();
        os::raise(SIGINT);
        assert_eq!(lifetime(&runtime, pressed), 3600);

        let stop = termination().unwrap();
        os::raise(SIGTERM);
        assert_eq!(lifetime(&runtime, stop), 25);
        assert_eq!(lifetime(&runtime, async {}), 3600);

        let through_a_token = async move {
            let (token, pressed) = (CancellationToken::new(), ctrl_c());
            let serving = spawn(serve(bind(), token.clone().cancelled_owned(), ms(5000)));
            phaseloop::yield_now().await;
            os::raise(SIGINT);
            pressed.await.unwrap();
            token.cancel();
            serving.await
        };
        assert_eq!(lifetime(&runtime, through_a_token), 5);
    });
}

#[test]
fn work_that_ends_before_the_deadline_is_not_cut() {
    in_own_process(|| {
        let (log, stop) = (Log::default(), termination().unwrap());
        os::raise(SIGTERM);
        virtual_runtime().run(|| {
            spawn(stop);
            set_timeout(ms(24_000), log.say("in time"));
            phaseloop::before_exit(log.say("before exit"));
        });
        assert_eq!(log.take(), ["in time", "before exit"]);
    });
}

#[cfg(feature = "tokio")]
mod hosting {
    use super::*;

    async fn tokios_termination() {
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).unwrap().recv().await;
    }

    /// Answers as `serve` does, with nothing of phaseloop's.
    async fn serve_on_tokio() -> io::Result<()> {
        use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        eprintln!("{}", listener.local_addr()?);
        loop {
            let (mut client, mut head) = (tokio::io::BufReader::new(listener.accept().await?.0), String::new());
            while !head.ends_with("\r\n\r\n") {
                client.read_line(&mut head).await?;
            }
            client.write_all(b"hello").await?;
        }
    }

    #[test]
    fn a_main_that_returns_after_a_signal_to_tokio_has_stopped() {
        #[phaseloop::main(tokio)]
        async fn main() -> io::Result<()> {
            forget_a_task();
            tokio::spawn(serve_on_tokio());
            tokios_termination().await;
            Ok(())
        }
        let mut program = Program::start(main);
        program.signal(SIGTERM);
        assert!(program.next_line().starts_with(REPORT));
        assert!(program.next_line().contains("sweeper"));
    }

    #[test]
    fn a_signal_that_nobody_listens_for_still_ends_a_hosting_process() {
        #[phaseloop::main(tokio)]
        async fn main() -> io::Result<()> {
            serve_on_tokio().await
        }
        let mut program = Program::start(main);
        program.signal(SIGTERM);
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&program.child.wait().unwrap()), Some(SIGTERM));
    }

    #[test]
    fn a_signal_that_only_tokio_listens_for_is_a_stop_too() {
        #[phaseloop::main(tokio)]
        async fn main() -> io::Result<()> {
            forget_a_task();
            tokio::spawn(pending::<()>());
            serve(listen()?, tokio::spawn(tokios_termination()), ms(100)).await
        }
        let text = Program::start(main).stop(SIGTERM);
        assert!(text.starts_with(REPORT) && text.contains("1 thing holds") && text.ends_with("dropped\n"), "{text}");
    }

    #[test]
    fn a_blocking_job_of_tokios_is_named_and_left_behind() {
        #[phaseloop::main(tokio)]
        async fn main() -> io::Result<()> {
            tokio::task::spawn_blocking(|| std::thread::sleep(HOUR));
            serve(listen()?, termination()?, ms(2000)).await
        }
        let text = Program::start(main).stop(SIGTERM);
        assert!(text.starts_with(REPORT) && text.contains("`tokio::task::spawn_blocking`"), "{text}");
    }

    #[test]
    fn a_drained_worker_that_waits_for_the_others_is_not_named() {
        #[phaseloop::main(tokio)]
        async fn main() -> io::Result<()> {
            forgetful_cluster(ms(2000), HOUR).await
        }
        assert_only_the_first_worker_is_named(&Program::start(main).stop(SIGTERM));
    }
}
