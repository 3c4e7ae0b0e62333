use futures::{AsyncWriteExt, StreamExt};
use phaseloop::io::AsyncFd;
use phaseloop::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};
use phaseloop::process::{Command, Stdio};
use phaseloop::signal::{SignalKind, signal};
use phaseloop::{block_on, fs, stdio, time};

use crate::support::{count_own, in_own_process, ms};
use crate::{assert_waits, cat, os};

fn list_descriptors() -> Command {
    let mut command = Command::new("ls");
    command.arg("/proc/self/fd").stdout(Stdio::piped());
    command
}

fn count_lines(output: std::process::Output) -> usize {
    assert!(output.status.success());
    output.stdout.iter().filter(|&&byte| byte == b'\n').count()
}

#[test]
fn a_child_inherits_only_what_it_was_given() {
    in_own_process(|| {
        let (given, own) = (count_lines(list_descriptors().as_std_mut().output().unwrap()), count_own("fd"));
        let folder = tempfile::tempdir().unwrap();
        let (reader, _writer) = std::io::pipe().unwrap();
        let _redirect = os::redirect(std::io::stdin(), reader);
        block_on(async {
            time::sleep(ms(1)).await;
            let tcp = TcpListener::bind("127.0.0.1:0")?;
            let _tcp = (TcpStream::connect(tcp.local_addr()?).await?, tcp.accept().await?, TcpSocket::new_v4()?);
            let _udp = UdpSocket::bind("127.0.0.1:0")?;
            let unix = UnixListener::bind(folder.path().join("socket"))?;
            let _unix = (UnixStream::connect(folder.path().join("socket")).await?, unix.accept().await?);
            let _pairs = (UnixStream::pair()?, UnixDatagram::pair()?, UnixDatagram::unbound()?);
            let _wrapped = AsyncFd::new(std::io::pipe()?.0)?;
            let _files = (fs::File::create(folder.path().join("file")).await?, fs::File::open("Cargo.toml").await?);
            let _directory = fs::read_dir(folder.path()).await?;
            #[cfg(not(phaseloop_portable))]
            let _watcher = fs::watch(folder.path())?;
            let mut chunks = fs::ReadStream::open("Cargo.toml").chunk_size(1);
            chunks.next().await.unwrap()?;
            let _signal = signal(SignalKind::hangup())?;
            let _children = (cat(), Command::new("cat").stdin(Stdio::piped()).stderr(Stdio::piped()).fork()?);
            let (mut input, mut output) = (stdio::stdin(), stdio::stdout());
            output.write_all(b"\n").await?;
            let mut line = Box::pin(input.next_line());
            assert_waits(&mut line).await;
            assert!(count_own("fd") > own + 25);

            assert_eq!(count_lines(list_descriptors().output().await?), given);
            let (child, _channel) = list_descriptors().fork()?;
            assert_eq!(count_lines(child.wait_with_output().await?), given + 1);
            std::io::Result::Ok(())
        })
        .unwrap();
    });
}

#[test]
fn a_child_starts_with_no_signal_blocked_or_caught() {
    in_own_process(|| {
        block_on(async {
            let _listener = signal(SignalKind::terminate()).unwrap();
            stdio::stdout().write_all(b"\n").await.unwrap();
            let status = Command::new("cat").arg("/proc/self/status").output().await.unwrap().stdout;
            let status = String::from_utf8(status).unwrap();
            assert!(status.contains("SigBlk:\t0000000000000000"), "{status}");
            let status = crate::sh("kill -TERM $$; exit 0").status().await.unwrap();
            assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(libc::SIGTERM));
        });
    });
}
