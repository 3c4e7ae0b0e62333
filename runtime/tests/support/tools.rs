//! Outside programs that some tests use as clients or as peers.

/// Whether a test that needs an outside program is to run. `.ci/run` installs them all and sets
/// `PHASELOOP_REQUIRE_TOOLS`, which makes a missing one a failure.
pub(crate) fn has_tool(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|directory| directory.join(program).is_file());
    if !found {
        assert!(std::env::var_os("PHASELOOP_REQUIRE_TOOLS").is_none(), "`{program}` is not installed");
        eprintln!("skipped: `{program}` is not installed");
    }
    found
}
