//! Queries PostgreSQL through tokio-postgres, with no tokio runtime.
//!
//! `connect_raw` takes any stream that has tokio's I/O traits, and the feature `tokio-io` gives them to ours.
//!
//! ```text
//! cargo run --example postgres -- 'host=127.0.0.1 user=postgres' 'select version()'
//! ```

mod cli;
mod print;

use std::process::ExitCode;

use phaseloop::net::{TcpStream, UnixStream};
use phaseloop::time::{Duration, timeout};
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};

const USAGE: &str = "\
usage: postgres CONNECTION SQL

Prints the rows that SQL gives, with tabs between the columns. It does not use TLS.
CONNECTION is like 'host=127.0.0.1 user=postgres' or 'postgresql://postgres@127.0.0.1:5432/postgres'.
";

fn main() -> ExitCode {
    cli::run(USAGE, async |arguments| {
        let [connection, sql] = cli::operands(arguments, ["CONNECTION", "SQL"])?;
        let config: Config = connection.to_str().ok_or("CONNECTION is not UTF-8")?.parse()?;
        let limit = config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(10));
        let client = timeout(limit, connect(&config)).await.map_err(|_| format!("no connection after {limit:?}"))??;

        let mut table = String::new();
        for message in client.simple_query(sql.to_str().ok_or("SQL is not UTF-8")?).await? {
            if let SimpleQueryMessage::Row(row) = message {
                let columns: Vec<&str> = (0..row.len()).map(|index| row.get(index).unwrap_or("NULL")).collect();
                table += &(columns.join("\t") + "\n");
            }
        }
        print::print(&mut phaseloop::stdio::stdout(), table.as_bytes()).await?;
        Ok(())
    })
}

/// The client sends queries to its connection, which does the I/O as a task of its own.
async fn connect(config: &Config) -> cli::Result<Client> {
    let port = config.get_ports().first().copied().unwrap_or(5432);
    match config.get_hosts() {
        [Host::Tcp(host)] => {
            let stream = TcpStream::connect((&**host, port)).await;
            let stream = stream.map_err(|error| format!("cannot connect to {host}:{port}: {error}"))?;
            stream.set_nodelay(true)?;
            let (client, connection) = config.connect_raw(stream, NoTls).await?;
            phaseloop::spawn(connection);
            Ok(client)
        }
        [Host::Unix(directory)] => {
            let path = directory.join(format!(".s.PGSQL.{port}"));
            let stream = UnixStream::connect(&path).await;
            let stream = stream.map_err(|error| format!("cannot connect to {}: {error}", path.display()))?;
            let (client, connection) = config.connect_raw(stream, NoTls).await?;
            phaseloop::spawn(connection);
            Ok(client)
        }
        _ => Err("CONNECTION must name one host".into()),
    }
}
