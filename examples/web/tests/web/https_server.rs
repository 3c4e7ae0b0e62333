use std::process::Command;

use crate::support::{Server, example, has_tool};
use crate::{Identity, assert_fails_in_one_line, output_of};

fn start(identity: &Identity) -> Server {
    Server::start(example("https_server").arg("127.0.0.1:0").args(identity.paths()))
}

#[test]
fn curl_gets_either_version_of_http_and_of_tls() {
    if !has_tool("curl") {
        return;
    }
    let identity = Identity::new();
    let server = start(&identity);
    for (options, version) in [(["--http2", "--tlsv1.3"], "2.0"), (["--http1.1", "--tlsv1.2"], "1.1")] {
        let mut curl = Command::new("curl");
        curl.args(options).args(["--tls-max", &options[1]["--tlsv".len()..], "--max-time", "60"]);
        let greeting = output_of(curl.arg("--cacert").arg(identity.certificate.path()).arg(&server.address));
        assert_eq!(greeting, format!("hello over HTTP/{version} and TLS\n"));
    }
}

#[test]
fn it_outlives_a_client_without_tls_and_stops_on_sigterm() {
    let identity = Identity::new();
    let mut server = start(&identity);
    assert_fails_in_one_line(example("fetch").arg(server.address.replace("https", "http")), "GET http://");
    let greeting = output_of(example("fetch").arg("--cacert").arg(identity.certificate.path()).arg(&server.address));
    assert_eq!(greeting, "hello over HTTP/2.0 and TLS\n");
    server.signal("TERM");
    assert!(server.wait().success());
}

#[test]
fn it_names_a_wrong_file_or_a_busy_address() {
    let identity = Identity::new();
    let [certificate, key] = identity.paths();
    let swapped = format!("{}: it holds no certificate", key.display());
    assert_fails_in_one_line(example("https_server").arg("127.0.0.1:0").args([key, certificate]), &swapped);

    let server = start(&identity);
    let busy = server.address.replace("https://", "");
    assert_fails_in_one_line(example("https_server").arg(busy).args([certificate, key]), "already in use");
}
