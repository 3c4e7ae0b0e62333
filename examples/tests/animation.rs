//! The `animation` example, on a pipe and on a terminal.

mod support;

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::Command;
use std::ptr::null_mut;

use support::example;

fn number_after(label: &str, line: &str) -> u64 {
    let rest = line.split_once(label).expect(line).1;
    rest.split([' ', ';']).next().unwrap().parse().unwrap()
}

/// The two ends of a new pseudo-terminal: the one that reads the screen, and the program's.
#[allow(unsafe_code)]
fn terminal() -> (File, File) {
    let (mut screen, mut program) = (0, 0);
    // SAFETY: both pointers outlive the call, and the other three may be null.
    assert_eq!(unsafe { libc::openpty(&mut screen, &mut program, null_mut(), null_mut(), null_mut()) }, 0);
    // SAFETY: the descriptors are new, and nothing else owns them.
    unsafe { (File::from_raw_fd(screen), File::from_raw_fd(program)) }
}

fn read_until(screen: &mut File, text: &mut String, wanted: impl Fn(&str) -> bool) {
    let mut buffer = [0; 4096];
    while !wanted(text) {
        let count = screen.read(&mut buffer).unwrap();
        assert!(count > 0, "{text:?}");
        text.push_str(str::from_utf8(&buffer[..count]).unwrap());
    }
}

#[test]
fn on_a_pipe_it_ends_by_itself_and_accounts_for_every_frame_in_plain_text() {
    let output = example("animation").args(["--seconds", "0.5"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !text.contains('\x1b'), "{text}");
    let last = text.lines().last().unwrap();
    let (drawn, missed) = (number_after("drew ", last), number_after("missed ", last));
    assert!(drawn >= 1 && drawn + missed >= 30 && drawn <= 31, "{last}");
}

#[test]
fn on_a_terminal_all_three_jobs_progress_and_ctrl_c_restores_the_screen() {
    let (mut screen, program) = terminal();
    let mut child =
        example("animation").args(["--seconds", "60"]).env("TERM", "xterm").stdout(program).spawn().unwrap();
    let mut text = String::new();
    read_until(&mut screen, &mut text, |text| {
        let latest_whole_picture = text.rsplit("\x1b[1H").nth(1).unwrap_or_default();
        latest_whole_picture.contains("pi is 3.14") && number_after("worker  ", latest_whole_picture) > 0
    });
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    read_until(&mut screen, &mut text, |text| text.ends_with('\n'));
    assert!(child.wait().unwrap().success());

    assert!(text.starts_with("\x1b[?1049h\x1b[?25l\x1b[?7l"));
    let (pictures, summary) = text.split_once("\x1b[?7h\x1b[?25h\x1b[?1049l").unwrap();
    assert_eq!(number_after("drew ", summary), pictures.matches("\x1b[1H").count() as u64);
    assert!(number_after("drew ", summary) + number_after("missed ", summary) < 3600, "{summary}");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = example("animation").args(["--seconds", "3600"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn bad_arguments_get_one_line() {
    for arguments in [&["--seconds", "-1"][..], &["--seconds", "soon"], &["--seconds"], &["--fast"]] {
        let output = example("animation").args(arguments).output().unwrap();
        assert!(!output.status.success() && output.stdout.is_empty());
        assert_eq!(String::from_utf8(output.stderr).unwrap().lines().count(), 1);
    }
    assert!(example("animation").arg("--help").output().unwrap().stdout.starts_with(b"usage"));
}
