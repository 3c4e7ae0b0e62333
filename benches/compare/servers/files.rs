//! Static files, which are in the page cache.

use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use hyper_util::service::TowerToHyperService;
use phaseloop::http;
use tower_http::services::ServeDir;

use super::on_hyper::{self, Writes};
use crate::workloads::pattern;

pub(crate) const SIZES: [usize; 3] = [4 * 1024, 100 * 1024, 1024 * 1024];

pub(crate) fn name_of(size: usize) -> String {
    format!("{size}.bin")
}

/// The files are kept from run to run, since a site's files are not new either.
pub(super) fn directory() -> io::Result<PathBuf> {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compare-site");
    std::fs::create_dir_all(&directory)?;
    for size in SIZES {
        let (path, content) = (directory.join(name_of(size)), pattern(size));
        if !std::fs::read(&path).is_ok_and(|found| found == content) {
            std::fs::write(path, content)?;
        }
    }
    Ok(directory)
}

pub(super) async fn on_phaseloop(listener: TcpListener) -> io::Result<()> {
    http::serve(phaseloop::net::TcpListener::from_std(listener)?, http::Files::new(directory()?)).await
}

/// Each read of `buffer` bytes is a trip to tokio's pool. Its default is 64 KiB.
pub(super) async fn on_serve_dir(listener: TcpListener, buffer: usize) -> io::Result<()> {
    let service = ServeDir::new(directory()?).with_buf_chunk_size(buffer);
    on_hyper::serve(listener, TowerToHyperService::new(service), Writes::Vectored).await
}
