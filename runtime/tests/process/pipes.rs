use std::io::{ErrorKind, IoSlice};

use futures::{AsyncReadExt, AsyncWriteExt, join};
use phaseloop::process::{ChildStdin, Command, Stdio};
use phaseloop::{Phase, block_on, current_phase, run, set_timeout};

use crate::support::{Log, in_own_process, ms};
use crate::{assert_waits, cat, noise, os, sh, start};

#[test]
fn bytes_pass_through_a_child_and_a_closed_input_is_its_end() {
    let (sent, mut received) = (noise(2_000_000), Vec::new());
    block_on(async {
        let mut child = cat();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        assert_waits(output.read(&mut [0])).await;
        let write = async {
            input.write_all(&sent).await.unwrap();
            input.close().await.unwrap();
        };
        join!(write, output.read_to_end(&mut received)).1.unwrap();
        assert_eq!(current_phase(), Phase::Poll);
        assert_eq!(input.write(b"late").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
    });
    assert!(received == sent);
}

#[test]
fn a_vectored_write_looks_past_any_number_of_empty_slices() {
    block_on(async {
        let mut child = cat();
        let mut slices = vec![IoSlice::new(b""); 2_000];
        slices.extend([IoSlice::new(b"a"), IoSlice::new(b"b")]);
        assert_eq!(child.stdin.as_mut().unwrap().write_vectored(&slices).await.unwrap(), 2);
        assert_eq!(child.wait_with_output().await.unwrap().stdout, b"ab");
    });
}

#[test]
fn a_full_pipe_that_loses_its_reader_gives_an_error_and_no_sigpipe() {
    in_own_process(|| {
        os::let_sigpipe_kill();
        let disposition = os::disposition(libc::SIGPIPE);
        block_on(async {
            let mut child = Command::new("sleep").arg("600").stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
            let (mut input, bytes): (ChildStdin, _) = (child.stdin.take().unwrap(), noise(2_000_000));
            let mut write = input.write_all(&bytes);
            assert_waits(&mut write).await;
            child.start_kill().unwrap();
            assert_eq!((write.await.unwrap_err().raw_os_error(), current_phase()), (Some(libc::EPIPE), Phase::Poll));
            let error = input.write_vectored(&[IoSlice::new(b"more")]).await.unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::EPIPE));
        });
        assert_eq!(os::disposition(libc::SIGPIPE), disposition);
    });
}

#[test]
fn a_pipe_that_is_handed_to_another_child_blocks_again() {
    block_on(async {
        let mut middle = cat();
        let (input, output) = (middle.stdin.take().unwrap(), middle.stdout.take().unwrap());
        let output = output.into_owned_fd().unwrap();
        assert_eq!(os::flags(&output) & libc::O_NONBLOCK, 0);
        let count = Command::new("wc").arg("-c").stdin(output).output();
        let source = sh("head -c 3000000 /dev/zero").stdout(Stdio::try_from(input).unwrap()).status();
        assert!(source.await.unwrap().success());
        assert_eq!(count.await.unwrap().stdout, b"3000000\n");
    });
}

#[test]
fn close_then_closes_a_pipe_at_once_and_calls_back_in_the_close_phase() {
    let log = Log::default();
    run(|| {
        let mut child = cat();
        let (mut output, closed, ended) = (child.stdout.take().unwrap(), log.clone(), log.clone());
        child.stdin.take().unwrap().close_then(move || closed.push(format!("{:?}", current_phase())));
        start(async move {
            assert_eq!(output.read(&mut [0]).await.unwrap(), 0);
            output.close_then(move || ended.push(format!("{:?}", current_phase())));
        });
    });
    assert_eq!(log.take(), ["Close", "Close"]);
}

#[test]
fn pipes_without_a_ref_do_not_hold_the_loop() {
    let log = Log::default();
    run(|| {
        let mut command = Command::new("sleep");
        let mut child =
            command.arg("600").stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (mut input, mut errors, log) = (child.stdin.take().unwrap(), child.stderr.take().unwrap(), log.clone());
        set_timeout(ms(3_600_000), || drop(child)).unref();
        input.unref();
        errors.unref();
        log.push(input.has_ref() || errors.has_ref());
        start(async move {
            let (bytes, mut byte) = (noise(2_000_000), [0]);
            log.push(format!("{:?}", join!(input.write_all(&bytes), errors.read(&mut byte))));
        });
    });
    assert_eq!(log.take(), ["false"]);
}
