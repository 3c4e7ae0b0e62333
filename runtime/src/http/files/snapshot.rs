//! One version of one file, with all that responses need of it.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use foldhash::quality::FixedState;
use headers::{ETag, HeaderMapExt, LastModified};
use hyper::HeaderMap;
use hyper::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, VARY, X_CONTENT_TYPE_OPTIONS,
};

use super::directory::Directory;
use super::lookups::Lookups;
use crate::sys::cached_read::FileVersion;

pub(super) struct Snapshot {
    /// Relative to the directory.
    pub(super) path: PathBuf,
    pub(super) version: FileVersion,
    pub(super) etag: ETag,
    /// In whole seconds, as HTTP has it.
    pub(super) last_modified: SystemTime,
    /// Those of a `200`.
    pub(super) headers: HeaderMap,
    /// A small file has it from the start, and a larger one once it has been asked for twice.
    pub(super) content: OnceLock<Bytes>,
    pub(super) is_loading: AtomicBool,
    /// The encodings for which no sibling was found, as a set of their bits.
    pub(super) missing_siblings: AtomicU8,
    pub(super) lookups: Lookups,
}

impl Snapshot {
    pub(super) fn new(directory: &Directory, path: PathBuf, version: FileVersion, content: Option<Bytes>) -> Self {
        // A size and a time alone would be the same for two releases of a reproducible build. Content
        // that is at hand gives a tag that also holds from one machine to the next.
        let hasher = FixedState::default();
        let hash = content.as_ref().map_or_else(|| hasher.hash_one(version), |content| hasher.hash_one(&content[..]));
        let etag: ETag = format!("\"{hash:016x}\"").parse().expect("hex digits in quotes are an entity tag");
        // HTTP has no dates before 1970, and forbids those in the future.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let last_modified = SystemTime::UNIX_EPOCH + Duration::from_secs(version.modified.0.clamp(0, now) as u64);

        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(CONTENT_TYPE, content_type(&path));
        headers.insert(CONTENT_LENGTH, version.size.into());
        headers.typed_insert(etag.clone());
        headers.typed_insert(LastModified::from(last_modified));
        headers.insert(ACCEPT_RANGES, HeaderValue::from_static("bytes"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if directory.precompressed {
            headers.insert(VARY, HeaderValue::from_static("accept-encoding"));
        }
        if let Some(value) = &directory.cache_control {
            headers.insert(CACHE_CONTROL, value.clone());
        }
        let content = content.map_or_else(OnceLock::new, OnceLock::from);
        let (is_loading, missing_siblings, lookups) = Default::default();
        Self { path, version, etag, last_modified, headers, content, is_loading, missing_siblings, lookups }
    }

    /// Whether this file was last written before `other`. Some compressors copy only the seconds of a time.
    pub(super) fn is_older_than(&self, other: &Self) -> bool {
        match self.version.modified {
            (seconds, 0) => seconds < other.version.modified.0,
            modified => modified < other.version.modified,
        }
    }
}

fn content_type(path: &Path) -> HeaderValue {
    match mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream") {
        // These cannot name their encoding, nor take that of a page, so a browser would guess a legacy one.
        "text/plain" => HeaderValue::from_static("text/plain; charset=utf-8"),
        "text/markdown" | "text/x-markdown" => HeaderValue::from_static("text/markdown; charset=utf-8"),
        other => HeaderValue::from_static(other),
    }
}
