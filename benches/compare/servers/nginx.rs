//! nginx, as one process with no access log.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::files;
use crate::peers::nginx_program;

const NO_LIMIT: &str = "keepalive_requests 1000000000;";

/// Becomes nginx. The port is printed a moment before nginx listens on it.
pub(super) fn serve(service: &str, form: &str, upstream: Option<u16>) -> Result<()> {
    // Without sendfile, the small file goes out in one write with its head.
    let (root, small) = (files::directory()?, files::name_of(files::SIZES[0]));
    let static_files = format!("root {root:?}; sendfile on; tcp_nopush on; location = /{small} {{ sendfile off; }}");
    let (http, server) = match (service, form, upstream) {
        // It opens the file for each request, so it never serves one that has been replaced.
        ("files", "nginx", _) => (String::new(), static_files),
        ("files", "nginx+cache", _) => ("open_file_cache max=100;".to_owned(), static_files),
        ("proxy", "nginx", Some(port)) => (
            format!("upstream pool {{ server 127.0.0.1:{port}; keepalive 128; {NO_LIMIT} }}"),
            "location / { proxy_pass http://pool; proxy_http_version 1.1; proxy_set_header Connection ''; }".to_owned(),
        ),
        _ => bail!("there is no {service} server on {form}, or it needs the port of an upstream"),
    };
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let configuration = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr crit;
         events {{ worker_connections 1024; }}
         http {{
             access_log off; {NO_LIMIT} {} {http}
             server {{ listen {address} backlog=4096; {server} }}
         }}\n",
        temporary.join(" "),
    );
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compare-nginx");
    std::fs::create_dir_all(&home)?;
    std::fs::write(home.join("nginx.conf"), configuration)?;
    println!("{}", address.port());
    Err(Command::new(nginx_program()).args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home).exec().into())
}
