use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use phaseloop::process::{Command, Stdio};
use phaseloop::signal::SignalKind;
use phaseloop::{Phase, block_on, current_phase, run, set_timeout};

use crate::support::{Log, ms};
use crate::{assert_waits, cat, os, os_code, sh, start, until};

#[test]
fn a_status_arrives_in_the_poll_phase_even_if_the_child_ended_long_ago() {
    block_on(async {
        let mut child = sh("exit 7").spawn().unwrap();
        until(|| os::state_of(child.id().unwrap()) == Some('Z'));
        assert_eq!((child.wait().await.unwrap().code(), current_phase()), (Some(7), Phase::Poll));
        assert_eq!(child.id(), None);
        assert_eq!(child.wait().await.unwrap().code(), Some(7));
        assert_eq!(child.try_wait().unwrap().unwrap().code(), Some(7));
    });
}

#[test]
fn a_missing_program_keeps_its_cause_and_reports_in_the_pending_phase() {
    block_on(async {
        let mut command = Command::new("/no/such/program");
        assert_eq!(os_code(&command.spawn().unwrap_err()), Some(libc::ENOENT));
        assert_eq!(os_code(&command.fork().unwrap_err()), Some(libc::ENOENT));
        assert_eq!(
            (command.status().await.unwrap_err().kind(), current_phase()),
            (ErrorKind::NotFound, Phase::Pending)
        );
        assert_eq!(
            (command.output().await.unwrap_err().kind(), current_phase()),
            (ErrorKind::NotFound, Phase::Pending)
        );
    });
}

#[test]
fn arguments_environment_and_directory_reach_the_child_as_they_are() {
    let (folder, odd) = (tempfile::tempdir().unwrap(), OsStr::from_bytes(b"$(a) 'b' \xff"));
    std::fs::write(folder.path().join("here"), "|here").unwrap();
    let mut command = sh(r#"printf '%s|%s' "$0" "$ODD"; cat here"#);
    command.arg(odd).env("ODD", odd).current_dir(folder.path());
    let output = block_on(async { command.output().await.unwrap() });
    assert_eq!(output.stdout, [odd.as_bytes(), b"|", odd.as_bytes(), b"|here"].concat());
}

#[test]
fn output_collects_more_than_a_pipe_holds_from_both_streams() {
    block_on(async {
        let output = sh("head -c 300000 /dev/zero >&2; head -c 400000 /dev/zero; exit 2").output().await.unwrap();
        assert_eq!((output.status.code(), output.stdout.len(), output.stderr.len()), (Some(2), 400_000, 300_000));
        assert_eq!(current_phase(), Phase::Poll);
    });
}

#[test]
fn output_respects_a_chosen_stream_and_leaves_the_command_as_it_was() {
    let file = tempfile::NamedTempFile::new().unwrap();
    block_on(async {
        let output = sh("echo out; echo err >&2").stderr(file.reopen().unwrap()).output().await.unwrap();
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\n"[..], &b""[..]));
        let mut command = Command::new("true");
        command.output().await.unwrap();
        assert!(command.spawn().unwrap().stdout.is_none());
    });
    assert_eq!(std::fs::read(file.path()).unwrap(), b"err\n");
}

#[test]
fn waiting_closes_the_pipes_that_the_child_would_be_stuck_on() {
    block_on(async {
        assert!(cat().wait().await.unwrap().success());
        let status = Command::new("yes").stdout(Stdio::piped()).status().await.unwrap();
        assert_eq!(status.signal(), Some(libc::SIGPIPE));
    });
}

#[test]
fn a_child_can_be_signalled_and_killed_after_a_cancelled_wait() {
    block_on(async {
        let (mut first, mut second) = (cat(), cat());
        let _inputs = (first.stdin.take(), second.stdin.take());
        assert_waits(first.wait()).await;
        assert!(first.try_wait().unwrap().is_none());
        assert_eq!(first.send_signal(SignalKind::from_raw(1_000)).unwrap_err().raw_os_error(), Some(libc::EINVAL));
        first.send_signal(SignalKind::terminate()).unwrap();
        second.kill().await.unwrap();
        assert_eq!(first.wait().await.unwrap().signal(), Some(libc::SIGTERM));
        assert_eq!(second.try_wait().unwrap().unwrap().signal(), Some(libc::SIGKILL));
    });
}

#[test]
fn only_a_child_that_is_awaited_and_has_a_ref_holds_the_loop() {
    for has_ref in [false, true] {
        let log = Log::default();
        run(|| {
            let (mut child, log) = (cat(), log.clone());
            let input = child.stdin.take();
            if has_ref {
                set_timeout(ms(5), || drop(input)).unref();
            } else {
                set_timeout(ms(3_600_000), || drop(input)).unref();
                child.unref();
            }
            assert_eq!(child.has_ref(), has_ref);
            start(async move {
                log.push(child.wait().await.unwrap().success());
                child.close_then(move || log.push(format!("{:?}", current_phase())));
            });
        });
        assert_eq!(log.take(), if has_ref { &["true", "Close"][..] } else { &[] });
    }
}

#[test]
#[should_panic(expected = "`Command::spawn` was used outside a phaseloop runtime")]
fn spawning_outside_a_runtime_names_the_call() {
    let _ = Command::new("true").spawn();
}

#[test]
fn a_child_that_cannot_start_says_which_thing_is_at_fault() {
    // A child of another test could inherit the script while it is open for writing.
    crate::support::in_own_process(|| {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("script");
        std::fs::write(&script, "#!/no/such/shell\n").unwrap();
        let check = |command: &mut Command, kind, text: &str| {
            let error = block_on(async { command.arg("secret").spawn().unwrap_err() });
            assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
            assert!(!error.to_string().contains("secret"));
        };
        check(&mut Command::new("no-such-program"), ErrorKind::NotFound, r#""no-such-program", because it or"#);
        check(Command::new("true").current_dir("/no/such"), ErrorKind::NotFound, r#"working directory "/no/such""#);
        check(Command::new("true").current_dir(&script), ErrorKind::NotADirectory, "working directory");
        check(&mut Command::new(&script), ErrorKind::PermissionDenied, "script\": Permission denied");
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o700)).unwrap();
        check(&mut Command::new(&script), ErrorKind::NotFound, "the interpreter that it names is missing");
        check(Command::new("true").detached(true).process_group(0), ErrorKind::InvalidInput, "process group");
    });
}

#[test]
fn only_a_detached_child_leads_a_session() {
    let mut command = sh(r#"read -r pid _ _ _ group session _ < /proc/$$/stat; test "$pid $pid" = "$group $session""#);
    block_on(async {
        for detached in [true, false, true] {
            assert_eq!(command.detached(detached).status().await.unwrap().success(), detached);
        }
        assert!(!command.detached(false).process_group(0).status().await.unwrap().success());
    });
}

#[test]
fn waiting_again_and_again_for_a_child_that_has_ended_starves_nothing() {
    block_on(async {
        let (mut child, turn) = (sh("exit 3").spawn().unwrap(), phaseloop::current_turn);
        child.wait().await.unwrap();
        let first_turn = turn();
        for _ in 0..1_000 {
            assert_eq!(child.wait().await.unwrap().code(), Some(3));
        }
        assert!(turn() > first_turn);
    });
}
