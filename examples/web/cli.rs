//! What these examples share: `--help`, and errors of one line.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

pub(crate) use pico_args::Arguments;

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Runs `main` on a new loop. The program's name is the second word of `usage`.
pub(crate) fn run(usage: &str, main: impl AsyncFnOnce(Arguments) -> Result) -> ExitCode {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        let _ = write!(io::stdout(), "{usage}");
        return ExitCode::SUCCESS;
    }
    let Err(error) = phaseloop::block_on(main(arguments)) else { return ExitCode::SUCCESS };
    let causes = std::iter::successors(Some(&*error), |&error| error.source());
    // Some errors spell their cause out themselves.
    let add = |message: String, cause: String| if message.contains(&cause) { message } else { message + ": " + &cause };
    let message = causes.map(ToString::to_string).reduce(add).unwrap_or_default();
    let name = usage.split_whitespace().nth(1).unwrap_or_default();
    let _ = writeln!(io::stderr(), "{name}: {}", message.replace('\n', " "));
    ExitCode::FAILURE
}

/// What is left once the options have been taken: one argument for each of `names`.
pub(crate) fn operands<const N: usize>(arguments: Arguments, names: [&str; N]) -> Result<[std::ffi::OsString; N]> {
    let rest = arguments.finish();
    if let Some(option) = rest.iter().find(|argument| argument.as_encoded_bytes().starts_with(b"--")) {
        return Err(format!("unknown option {} (try --help)", option.display()).into());
    }
    rest.try_into().map_err(|_| format!("expected {} (try --help)", names.join(" ")).into())
}
