//! Under axum's `nest_service`, which rewrites the path.

use axum::Router;
use phaseloop::block_on;
use phaseloop::http::Request;
use tower_service::Service;

use crate::{Site, header};

/// The status and the `Location`.
fn get(app: &mut Router, path: &str) -> (u16, String) {
    let request = Request::builder().uri(path).body(axum::body::Body::empty()).unwrap();
    let response = block_on(async { app.call(request).await }).unwrap();
    (response.status().as_u16(), header(&response, "location").to_owned())
}

#[test]
fn an_empty_segment_after_a_prefix_is_refused() {
    let site = Site::new();
    ["a", "index.html"].iter().for_each(|name| drop(site.write(name, "")));
    let nest = |prefix| Router::new().nest_service(prefix, site.files.clone());
    for mut app in
        [nest("/x/files"), nest("/x/files/"), nest("/{any}/files"), Router::new().nest_service("/x", nest("/files"))]
    {
        for path in ["/x/files/a", "/x/files/", "/x/files/a?from=//"] {
            assert_eq!(get(&mut app, path).0, 200, "{path}");
        }
        for path in ["/x/files//a", "/x/files///a", "/x//files/a", "/x/files//"] {
            assert_eq!(get(&mut app, path).0, 404, "{path}");
        }
    }
}

#[test]
fn a_prefix_gets_the_slash_that_the_links_in_its_index_rely_on() {
    let site = Site::new();
    let mut app = Router::new().nest_service("/{any}/files", site.files.clone());
    assert_eq!(get(&mut app, "/x/files").0, 404);
    site.write("index.html", "");
    assert_eq!(get(&mut app, "/x/files?q"), (301, "./files/?q".to_owned()));
    assert_eq!(get(&mut app, "/x/files/").0, 200);
}
