use std::io::{self, ErrorKind, PipeWriter, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::thread;

use futures::{AsyncReadExt, StreamExt, join};
use phaseloop::stdio::{Stdin, stdin};
use phaseloop::{Phase, block_on, current_phase, run, set_timeout};

use crate::support::{Log, count_own, in_own_process, ms};
use crate::{assert_waits, noise, os, start};

fn with_stdin(file: impl Into<OwnedFd>, body: impl FnOnce()) {
    let _redirect = os::redirect(io::stdin(), file);
    let flags = os::flags(io::stdin());
    body();
    assert_eq!(os::flags(io::stdin()), flags);
}

fn with_piped_stdin(body: impl FnOnce(PipeWriter)) {
    in_own_process(|| {
        let (reader, writer) = io::pipe().unwrap();
        with_stdin(reader, || body(writer));
    });
}

fn file_of(bytes: &[u8]) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file
}

async fn line(input: &mut Stdin) -> String {
    input.next_line().await.unwrap().unwrap()
}

#[test]
fn a_file_a_pipe_and_a_socket_are_read_to_the_end() {
    in_own_process(|| {
        let bytes = noise(1_000_000);
        let read_all = || {
            let mut read = Vec::new();
            block_on(stdin().read_to_end(&mut read)).unwrap();
            assert!(read == bytes);
        };
        with_stdin(file_of(&bytes), read_all);
        let (pipe, blocking, nonblocking) =
            (io::pipe().unwrap(), UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
        nonblocking.0.set_nonblocking(true).unwrap();
        let sockets = [blocking, nonblocking].map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer)));
        for (reader, writer) in sockets.into_iter().chain([(pipe.0.into(), pipe.1.into())]) {
            thread::scope(|scope| {
                scope.spawn(|| std::fs::File::from(writer).write_all(&bytes).unwrap());
                with_stdin(reader, read_all);
            });
        }
    });
}

#[test]
fn lines_are_read_as_people_save_them_and_a_bad_one_costs_only_itself() {
    in_own_process(|| {
        let long = vec![b'x'; Stdin::DEFAULT_LINE_LIMIT + 1];
        with_stdin(file_of(&[b"one\r\n\n\xff\n", &long[..], "\ntwo é\nlast".as_bytes()].concat()), || {
            let lines: Vec<_> = block_on(stdin().lines().map(|line| line.map_err(|error| error.kind())).collect());
            let bad = || Err(ErrorKind::InvalidData);
            assert_eq!(lines, [Ok("one".into()), Ok("".into()), bad(), bad(), Ok("two é".into()), Ok("last".into())]);
        });
    });
}

#[test]
fn dev_null_is_empty_and_a_directory_is_the_error_of_the_os() {
    in_own_process(|| {
        let open = |path| std::fs::File::open(path).unwrap();
        with_stdin(open("/dev/null"), || assert_eq!(block_on(stdin().next_line()).unwrap(), None));
        with_stdin(open("/"), || {
            assert_eq!(block_on(stdin().next_line()).unwrap_err().raw_os_error(), Some(libc::EISDIR));
        });
    });
}

#[test]
fn a_line_over_the_limit_is_refused_before_it_ends() {
    with_piped_stdin(|mut writer| {
        let mut input = stdin();
        input.set_line_limit(4);
        writer.write_all(b"12345").unwrap();
        assert!(block_on(input.next_line()).unwrap_err().to_string().contains("limit of 4 bytes"));
        writer.write_all(b"678\n1234\r\n").unwrap();
        assert_eq!(block_on(line(&mut input)), "1234");
    });
}

#[test]
fn short_reads_of_a_terminal_and_of_a_packet_pipe_are_followed_by_the_rest() {
    in_own_process(|| {
        let ((user, program), (reader, writer)) = (os::terminal(), os::packet_pipe());
        for (reader, mut writer) in [(program, user), (reader, writer)] {
            with_stdin(reader, || {
                block_on(async {
                    let (mut input, flags) = (stdin(), os::flags(io::stdin()));
                    let mut first = Box::pin(line(&mut input));
                    assert_waits(&mut first).await;
                    assert_eq!(os::flags(io::stdin()), flags);
                    [b"a\n", b"b\n", b"c\n"].into_iter().for_each(|typed| writer.write_all(typed).unwrap());
                    assert_eq!((first.await, current_phase()), ("a".into(), Phase::Poll));
                    assert_eq!([line(&mut input).await, line(&mut input).await], ["b", "c"]);
                });
            });
        }
    });
}

#[test]
fn a_terminal_can_be_read_again_after_ctrl_d() {
    in_own_process(|| {
        let (mut user, program) = os::terminal();
        user.write_all(b"unfinished\x04\x04more\n").unwrap();
        with_stdin(program, || {
            let lines = [(); 3].map(|()| block_on(stdin().next_line()).unwrap());
            assert_eq!(lines, [Some("unfinished".into()), None, Some("more".into())]);
        });
    });
}

#[test]
fn nothing_is_lost_between_handles_runtimes_and_cancelled_reads() {
    with_piped_stdin(|mut writer| {
        writer.write_all(b"one\ntwo\nthr").unwrap();
        assert_eq!(block_on(line(&mut stdin())), "one");
        let mut kept = stdin();
        block_on(async {
            assert_eq!(line(&mut stdin()).await, "two");
            assert_waits(stdin().next_line()).await;
        });
        writer.write_all(b"ee\n").unwrap();
        assert_eq!(block_on(line(&mut kept)), "three");

        block_on(assert_waits(kept.read(&mut [0])));
        block_on(async {
            let mut byte = [0];
            let mut read = kept.read(&mut byte);
            assert_waits(&mut read).await;
            writer.write_all(b"!four\n").unwrap();
            read.await.unwrap();
            assert_eq!((&byte, line(&mut stdin()).await), (b"!", "four".into()));
        });
    });
}

#[test]
fn reads_that_are_cancelled_at_random_lose_and_repeat_nothing() {
    with_piped_stdin(|mut writer| {
        let text: String = (0..1_000).map(|number| format!("{number}\n")).collect();
        let (mut random, mut rest, mut lines) = (fastrand::Rng::with_seed(1), text.as_bytes(), String::new());
        block_on(async {
            while !rest.is_empty() {
                writer.write_all(rest.split_off(..random.usize(..=rest.len().min(9))).unwrap()).unwrap();
                if let std::task::Poll::Ready(line) = futures::poll!(Box::pin(line(&mut stdin()))) {
                    lines += &(line + "\n");
                }
                phaseloop::yield_now().await;
            }
            drop(writer);
            stdin().read_to_string(&mut lines).await.unwrap();
        });
        assert_eq!(lines, text);
    });
}

#[test]
fn one_write_serves_readers_that_wait_on_two_loops() {
    with_piped_stdin(|mut writer| {
        let waiting = std::sync::Barrier::new(3);
        let read_two = || {
            block_on(async {
                let mut both =
                    Box::pin(async { join!(async { line(&mut stdin()).await }, async { line(&mut stdin()).await }) });
                assert_waits(&mut both).await;
                waiting.wait();
                <[String; 2]>::from(both.await)
            })
        };
        let mut lines = thread::scope(|scope| {
            let loops = [scope.spawn(read_two), scope.spawn(read_two)];
            waiting.wait();
            writer.write_all(b"a\nb\nc\nd\n").unwrap();
            loops.map(|lines| lines.join().unwrap()).concat()
        });
        lines.sort();
        assert_eq!(lines, ["a", "b", "c", "d"]);
    });
}

#[test]
fn a_runtime_ends_while_a_read_waits_and_leaves_the_input_to_others() {
    with_piped_stdin(|mut writer| {
        let before = (count_own("fd"), count_own("task"));
        block_on(async { assert_waits(phaseloop::spawn(async { stdin().next_line().await })).await });
        assert_eq!((count_own("fd"), count_own("task")), before);
        writer.write_all(b"for std\n").unwrap();
        assert_eq!(io::stdin().lines().next().unwrap().unwrap(), "for std");
    });
}

#[test]
fn only_a_read_that_still_waits_and_has_a_ref_holds_the_loop() {
    with_piped_stdin(|mut writer| {
        let log = Log::default();
        run(|| {
            let (mut unrefd, log) = (stdin(), log.clone());
            unrefd.unref();
            start(async move { log.push(line(&mut unrefd).await) });
            start(async {
                let mut cancelled = stdin();
                assert_waits(cancelled.next_line()).await;
                set_timeout(ms(3_600_000), || drop(cancelled)).unref();
            });
        });
        assert!(log.take().is_empty());

        run(|| {
            let (mut input, log) = (stdin(), log.clone());
            set_timeout(ms(5), move || writer.write_all(b"late\n").unwrap()).unref();
            start(async move {
                log.push(line(&mut input).await);
                input.close_then(move || log.push(format!("{:?}", current_phase())));
            });
        });
        assert_eq!(log.take(), ["late", "Close"]);
    });
}

#[test]
fn a_command_that_is_run_for_its_output_takes_none_of_the_input_unless_it_is_told_to() {
    with_piped_stdin(|mut writer| {
        writer.write_all(b"for the parent").unwrap();
        drop(writer);
        block_on(async {
            let mut cat = phaseloop::process::Command::new("cat");
            assert_eq!(cat.output().await.unwrap().stdout, b"");
            assert_eq!(cat.stdin(Stdio::inherit()).output().await.unwrap().stdout, b"for the parent");

            let mut own = std::process::Command::new("cat");
            own.stdin(file_of(b"chosen"));
            assert_eq!(phaseloop::process::Command::from(own).output().await.unwrap().stdout, b"chosen");
        });
    });
}
