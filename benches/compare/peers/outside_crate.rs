//! Builds `thin_lto.rs` as a crate outside the workspace, with the workspace's versions of its dependencies.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::source;
use crate::options::workspace;

/// A runtime whose name ends with this runs in that crate.
pub(super) const FORM: &str = "+lto";

fn directory() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("compare-outside")
}

pub(super) fn program() -> PathBuf {
    directory().join("release/thin-lto")
}

pub(super) fn build() -> Result<()> {
    let (directory, main, phaseloop) = (directory(), source("thin_lto.rs"), workspace().join("runtime"));
    let manifest = format!(
        r#"package = {{ name = "thin-lto", edition = "2024" }}
           workspace = {{}}
           bin = [{{ name = "thin-lto", path = {main:?} }}]
           profile.release.lto = "thin"
           [dependencies]
           phaseloop.path = {phaseloop:?}
           rustix = {{ version = "1", features = ["time"] }}
           tokio = {{ version = "1", features = ["net", "rt", "time"] }}"#
    );
    std::fs::create_dir_all(&directory)?;
    std::fs::write(directory.join("Cargo.toml"), manifest)?;
    std::fs::copy(workspace().join("Cargo.lock"), directory.join("Cargo.lock"))?;
    eprintln!("Building with thin LTO in {}", directory.display());
    let arguments = ["build", "--quiet", "--release", "--offline", "--target-dir", "."];
    ensure!(
        Command::new(env!("CARGO")).args(arguments).current_dir(directory).status()?.success(),
        "that build failed"
    );
    Ok(())
}
