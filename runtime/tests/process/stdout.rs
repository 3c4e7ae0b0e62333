use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use futures::{AsyncWriteExt, FutureExt};
use phaseloop::stdio::{stderr, stdout};
use phaseloop::{Phase, block_on, current_phase, run, set_timeout, spawn_blocking};

use crate::support::{Log, in_own_process, is_rerun, ms, rerun};
use crate::{assert_waits, noise, os, start};

fn redirect_stdout(to: impl Into<OwnedFd>) -> os::Redirect {
    // The harness may have left half a line there.
    io::stdout().flush().unwrap();
    os::redirect(io::stdout(), to)
}

fn pair((reader, writer): (impl Into<OwnedFd>, impl Into<OwnedFd>)) -> (File, OwnedFd) {
    (reader.into().into(), writer.into())
}

#[test]
fn a_full_pipe_socket_or_terminal_stops_the_write_but_not_the_loop() {
    in_own_process(|| {
        // Letters, which a terminal passes on as they are.
        let bytes: Vec<u8> = noise(1_500_000).iter().map(|byte| b'a' + byte % 26).collect();
        let length = bytes.len();
        // The portable code cannot open a terminal again, and so may block on it.
        let terminal = cfg!(not(phaseloop_portable)).then(|| pair(os::terminal()));
        for (mut reader, writer) in
            [pair(io::pipe().unwrap()), pair(UnixStream::pair().unwrap())].into_iter().chain(terminal)
        {
            let (flags, _redirect) = (os::flags(&writer), redirect_stdout(writer));
            block_on(async {
                let mut output = stdout();
                let mut write = output.write_all(&bytes);
                assert_waits(&mut write).await;
                assert_eq!(os::flags(io::stdout()), flags);
                // In a task, so that it starts once the write waits again. A quick reader could spare it that.
                let read = phaseloop::spawn(async move {
                    let mut read = vec![0; length];
                    spawn_blocking(move || reader.read_exact(&mut read).map(|()| read)).await.unwrap()
                });
                write.await.unwrap();
                assert_eq!(current_phase(), Phase::Poll);
                assert!(read.await.unwrap().unwrap() == bytes);
            });
        }
    });
}

#[test]
fn a_pipe_that_cannot_be_opened_again_does_not_block_the_loop_either() {
    in_own_process(|| {
        let ((mut reader, writer), bytes) = (io::pipe().unwrap(), noise(2_000_000));
        let redirect = redirect_stdout(writer);
        let (go, gone) = std::sync::mpsc::channel();
        let read = std::thread::spawn(move || {
            let mut read = Vec::new();
            gone.recv().map(|()| reader.read_to_end(&mut read).map(|_| read))
        });
        os::refuse(libc::SYS_openat);
        assert!(File::open("/proc/self/fd/1").is_err());
        block_on(async {
            let mut output = stdout();
            let mut write = output.write_all(&bytes);
            assert_waits(&mut write).await;
            go.send(()).unwrap();
            write.await.unwrap();
        });
        drop(redirect);
        assert!(read.join().unwrap().unwrap().unwrap() == bytes);
    });
}

#[test]
fn handles_and_print_keep_their_order_in_a_shared_file() {
    in_own_process(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let shared = || file.as_file().try_clone().unwrap();
        let redirects = (redirect_stdout(shared()), os::redirect(io::stderr(), shared()));
        block_on(async {
            print!("1");
            stdout().write_all(b"2").await.unwrap();
            stderr().write_all(b"3").await.unwrap();
            stdout().close().await.unwrap();
            stdout().write_all(&[b'4'; 200_000]).await.unwrap();
            println!("5");
        });
        drop(redirects);
        assert!(std::fs::read_to_string(file.path()).unwrap() == format!("123{}5\n", "4".repeat(200_000)));
    });
}

#[test]
fn what_was_accepted_survives_an_exit_without_a_flush() {
    if is_rerun() {
        block_on(async {
            stderr().write_all(&noise(1_000_000)).await.unwrap();
            std::process::exit(0);
        });
    }
    assert!(rerun().output().unwrap().stderr == noise(1_000_000));
}

#[test]
fn a_cancelled_write_has_written_nothing() {
    in_own_process(|| {
        let (mut reader, writer) = io::pipe().unwrap();
        let redirect = redirect_stdout(writer);
        let mut output = stdout();
        let filled = block_on(async {
            let mut filled = 0;
            while let Some(count) = output.write(&[b'.'; 2_000_000]).now_or_never() {
                filled += count.unwrap();
            }
            assert_waits(output.write(b"cancelled")).await;
            filled
        });
        reader.read_exact(&mut vec![0; filled]).unwrap();
        block_on(output.write_all(b"next")).unwrap();
        drop((output, redirect));
        assert_eq!(io::read_to_string(reader).unwrap(), "next");
    });
}

#[test]
fn losing_the_reader_is_an_error_and_no_sigpipe() {
    in_own_process(|| {
        os::let_sigpipe_kill();
        for (reader, writer) in [pair(io::pipe().unwrap()), pair(UnixStream::pair().unwrap())] {
            let _redirect = redirect_stdout(writer);
            block_on(async {
                let (mut output, bytes) = (stdout(), noise(2_000_000));
                let mut write = output.write_all(&bytes);
                assert_waits(&mut write).await;
                drop(reader);
                assert_eq!(write.await.unwrap_err().raw_os_error(), Some(libc::EPIPE));
                assert_eq!(stdout().write(b"again").await.unwrap_err().raw_os_error(), Some(libc::EPIPE));
            });
        }
    });
}

#[test]
fn a_full_disk_is_reported_by_the_write_that_met_it() {
    in_own_process(|| {
        let _redirect = redirect_stdout(File::options().write(true).open("/dev/full").unwrap());
        assert_eq!(block_on(stdout().write(b"x")).unwrap_err().raw_os_error(), Some(libc::ENOSPC));
    });
}

#[test]
fn a_stream_that_is_not_open_for_writing_is_an_error_and_no_wait() {
    in_own_process(|| {
        let (reader, _writer) = io::pipe().unwrap();
        let _redirect = redirect_stdout(reader);
        assert_eq!(block_on(stdout().write(b"x")).unwrap_err().raw_os_error(), Some(libc::EBADF));
    });
}

#[test]
fn only_a_waiting_write_that_has_a_ref_holds_the_loop() {
    in_own_process(|| {
        for has_ref in [false, true] {
            let ((reader, writer), log) = (io::pipe().unwrap(), Log::default());
            let _redirect = redirect_stdout(writer);
            run(|| {
                let (mut output, log) = (stdout(), log.clone());
                set_timeout(ms(if has_ref { 5 } else { 3_600_000 }), || drop(reader)).unref();
                if !has_ref {
                    output.unref();
                }
                start(async move {
                    output.write_all(&noise(2_000_000)).await.unwrap_err();
                    output.close_then(move || log.push(format!("{:?}", current_phase())));
                });
            });
            assert_eq!(log.take(), if has_ref { &["Close"][..] } else { &[] });
        }
    });
}

#[test]
fn the_streams_work_in_a_process_that_is_out_of_descriptors() {
    in_own_process(|| {
        let ((mut reader, output), (input, mut writer)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let _redirects = (redirect_stdout(output), os::redirect(io::stdin(), input));
        let (bytes, mut read) = (noise(100_000), vec![0; 100_000]);
        block_on(async {
            rlimit::Resource::NOFILE.set(64, 64).unwrap();
            let _hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
            let (mut input, mut output) = (phaseloop::stdio::stdin(), stdout());
            let (mut line, mut write) = (Box::pin(input.next_line()), output.write_all(&bytes));
            assert_waits(&mut line).await;
            assert_waits(&mut write).await;
            writer.write_all(b"heard\n").unwrap();
            let read = spawn_blocking(move || reader.read_exact(&mut read).map(|()| read));
            write.await.unwrap();
            assert_eq!(line.await.unwrap().unwrap(), "heard");
            assert!(read.await.unwrap().unwrap() == bytes);
        });
    });
}
