//! The `chat` example, against std's sockets.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use support::{Server, example};

struct Guest(BufReader<TcpStream>);

impl Guest {
    fn say(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    fn hear(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.strip_suffix('\n').expect("a whole line").to_owned()
    }
}

/// Guests 1 to `N`, who have all heard of each other.
fn room<const N: usize>() -> (Server, [Guest; N]) {
    let server = Server::start(example("chat").arg("127.0.0.1:0"));
    let mut guests = std::array::from_fn(|index| {
        let mut guest = Guest(BufReader::new(TcpStream::connect(&server.address).unwrap()));
        guest.0.get_ref().set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(guest.hear(), format!("* welcome, guest{}", index + 1));
        guest
    });
    for (index, guest) in guests.iter_mut().enumerate() {
        (index + 2..=N).for_each(|later| assert_eq!(guest.hear(), format!("* guest{later} joined")));
    }
    (server, guests)
}

#[test]
fn a_line_goes_to_everyone_else() {
    let (_server, [mut first, mut second, mut third]) = room();
    first.say("hello\n");
    assert_eq!([second.hear(), third.hear()], ["guest1: hello"; 2]);
    second.say("hi\n");
    assert_eq!([first.hear(), third.hear()], ["guest2: hi"; 2]);
    drop(third);
    assert_eq!([first.hear(), second.hear()], ["* guest3 left"; 2]);
}

#[test]
fn lines_are_taken_as_people_send_them_and_stay_text() {
    let (_server, [mut speaker, mut listener]) = room();
    speaker.say(b"windows\r\ncaf\xe9\n\x1b[2J\rguest9: forged\nno ending");
    speaker.0.get_ref().shutdown(Shutdown::Write).unwrap();
    for text in ["windows", "caf\u{fffd}", "\u{fffd}[2J\u{fffd}guest9: forged", "no ending"] {
        assert_eq!(listener.hear(), format!("guest1: {text}"));
    }
    assert_eq!(listener.hear(), "* guest1 left");
}

#[test]
fn a_line_over_the_limit_is_refused_before_it_ends_and_the_next_goes_through() {
    let (_server, [mut speaker, mut listener]) = room();
    let longest = "x".repeat(4096);
    speaker.say(format!("{longest}\r\n{longest}y\n{}", longest.repeat(10)));
    assert_eq!([speaker.hear(), speaker.hear()], ["* not sent: over 4096 bytes"; 2]);
    speaker.say("its end\nnext\n");
    assert_eq!([listener.hear(), listener.hear()], [format!("guest1: {longest}"), "guest1: next".into()]);
}

#[test]
fn a_burst_of_short_lines_drops_nobody_who_reads() {
    let (_server, [mut speaker, mut listener]) = room();
    speaker.say("x\n".repeat(50_000));
    (0..50_000).for_each(|_| assert_eq!(listener.hear(), "guest1: x"));
}

#[test]
fn a_client_that_does_not_read_is_dropped_and_the_others_miss_nothing() {
    let (_server, [mut speaker, mut listener, mut slow]) = room();
    let padding = "x".repeat(4000);
    let mut dropped = false;
    for number in 0..20_000 {
        speaker.say(format!("{number} {padding}\n"));
        let mut line = listener.hear();
        if line == "* guest3 was dropped: too slow" {
            (dropped, line) = (true, listener.hear());
        }
        assert_eq!(line, format!("guest1: {number} {padding}"));
        if dropped {
            break;
        }
    }
    assert!(dropped, "80 MB were kept for a client that does not read");
    slow.0.read_to_end(&mut Vec::new()).unwrap();
}
