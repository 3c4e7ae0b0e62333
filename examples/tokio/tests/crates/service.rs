//! The `service` example, run as a user runs it.

use axum::Router;
use futures::StreamExt;
use redis::Commands;
use tokio::sync::mpsc;

use crate::servers::{Redis, postgres_url};
use crate::serving::{client, get, on_axum};
use crate::support::{Server, example};

#[phaseloop::test(tokio)]
async fn it_keeps_caches_and_announces_notes_and_stops_on_sigterm() {
    let (Some(database), Some(mut redis)) = (postgres_url(), Redis::new()) else { return };
    let (report, mut webhook_calls) = mpsc::unbounded_channel();
    let webhook = on_axum(Router::new().fallback(move |body: String| async move { report.send(body).unwrap() })).await;
    let mut command = example("service");
    command.envs([("DATABASE_URL", database), ("REDIS_URL", redis.url()), ("WEBHOOK_URL", webhook)]);
    command.envs([("LISTEN", "127.0.0.1:0"), ("STATIC_DIR", env!("CARGO_MANIFEST_DIR")), ("NO_PROXY", "*")]);
    let mut server = Server::start(command.env("no_proxy", "*").stderr(std::process::Stdio::null()));
    let (client, url, note) = (client(), server.address.clone(), "caf\u{e9}'); drop table notes; --");

    let (mut feed, _) = tokio_tungstenite::connect_async(url.replace("http", "ws") + "/feed").await.unwrap();
    let path = client.post(format!("{url}/notes")).body(note).send().await.unwrap().text().await.unwrap();
    let note_url = url.clone() + path.trim_end();
    assert_eq!(feed.next().await.unwrap().unwrap().to_text().unwrap(), note);
    assert_eq!(webhook_calls.recv().await.unwrap(), note);
    assert_eq!(get(&client, &note_url).await, note);
    assert_eq!(client.get(format!("{url}/notes/0")).send().await.unwrap().status(), 404);
    assert_eq!(get(&client, &format!("{url}/static/Cargo.toml")).await, include_str!("../../Cargo.toml"));

    let key = path.trim_end().replace("/notes/", "note:");
    assert_eq!(redis.client().getset::<_, _, String>(key, "from the cache").unwrap(), note);
    assert_eq!(get(&client, &note_url).await, "from the cache");
    redis.kill();
    assert_eq!(get(&client, &note_url).await, note);

    drop(feed);
    server.signal("TERM");
    assert!(server.wait().success());
}

#[test]
fn it_answers_help_and_names_what_is_missing() {
    assert!(example("service").arg("--help").output().unwrap().stdout.starts_with(b"usage: service\n"));
    for (variables, cause) in [
        (&[][..], "service: set DATABASE_URL"),
        (&[("DATABASE_URL", "nonsense"), ("REDIS_URL", "nonsense")], "service: DATABASE_URL: "),
    ] {
        let output = example("service").env_clear().envs(variables.iter().copied()).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.lines().count() == 1 && error.starts_with(cause), "{error}");
    }
}
