//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use phaseloop::Profile;

use crate::Failure;

const USAGE: &str = "\
usage: js FILE.js [--profile node|node10|browser|all] [--html OUT] [-- ARGUMENT...]

  --profile  the loop to follow; `all` runs the script on each in turn (default: node)
  --html     also writes a page that steps through the script and its queues;
             Ctrl-C ends a script that goes on for ever, and still writes the page";

pub(crate) struct Options {
    pub(crate) file: PathBuf,
    /// For the script's `process.argv`.
    pub(crate) arguments: Vec<String>,
    pub(crate) profiles: &'static [Profile],
    pub(crate) html: Option<PathBuf>,
}

impl Options {
    pub(crate) fn parse() -> Result<Self, Failure> {
        let mut words = std::env::args_os().skip(1);
        let mut ours = pico_args::Arguments::from_vec(words.by_ref().take_while(|word| word != "--").collect());
        if ours.contains(["-h", "--help"]) {
            println!("{USAGE}");
            std::process::exit(0);
        }
        let profiles = profiles_named(&ours.opt_value_from_str("--profile")?.unwrap_or_else(|| "node".to_owned()))?;
        let html = ours.opt_value_from_os_str("--html", |path| Ok::<_, Failure>(path.into()))?;
        let free = ours.finish();
        if let Some(option) = free.iter().find(|word| word.as_encoded_bytes().starts_with(b"-")) {
            return Err(format!("there is no option {option:?}\n{USAGE}").into());
        }
        let [file] = <[OsString; 1]>::try_from(free).map_err(|_| format!("name one script\n{USAGE}"))?;
        let arguments = words.map(|word| word.to_string_lossy().into_owned()).collect();
        Ok(Self { file: file.into(), arguments, profiles, html })
    }
}

pub(crate) fn name_of(profile: Profile) -> &'static str {
    match profile {
        Profile::Node => "Node",
        Profile::Node10 => "Node 10",
        Profile::Browser => "Browser",
    }
}

/// What `--profile` calls it.
pub(crate) fn word_for(profile: Profile) -> &'static str {
    match profile {
        Profile::Node => "node",
        Profile::Node10 => "node10",
        Profile::Browser => "browser",
    }
}

fn profiles_named(name: &str) -> Result<&'static [Profile], String> {
    const ALL: &[Profile] = &[Profile::Node, Profile::Node10, Profile::Browser];
    match ALL.iter().find(|&&profile| name.eq_ignore_ascii_case(word_for(profile))) {
        Some(profile) => Ok(std::slice::from_ref(profile)),
        None if name.eq_ignore_ascii_case("all") => Ok(ALL),
        None => Err(format!("there is no profile named {name:?}: choose node, node10, browser or all")),
    }
}
