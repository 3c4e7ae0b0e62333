//! The application, as it was written for tokio.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{ConnectInfo, Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use redis::AsyncCommands;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use sqlx::postgres::{PgPool, PgPoolOptions};
use tokio::sync::broadcast;
use tower_http::compression::CompressionLayer;
use tower_http::services::ServeDir;
use tower_http::timeout::TimeoutLayer;

const SCHEMA: &str =
    "create table if not exists notes (id bigserial primary key, author text not null, body text not null)";
const CACHE_SECONDS: u64 = 60;

#[derive(Clone)]
struct App {
    database: PgPool,
    cache: ConnectionManager,
    client: reqwest::Client,
    webhook: Option<reqwest::Url>,
    new_notes: broadcast::Sender<String>,
}

pub(crate) async fn router() -> Result<Router, Box<dyn Error>> {
    let required = |name| env::var(name).map_err(|_| format!("set {name} (try --help)"));
    let (database_url, redis_url) = (required("DATABASE_URL")?, required("REDIS_URL")?);
    let webhook = env::var("WEBHOOK_URL").ok().map(|url| url.parse()).transpose();
    let webhook = webhook.map_err(|error| format!("WEBHOOK_URL: {error}"))?;
    let app = App {
        database: open_database(&database_url).await.map_err(|error| format!("DATABASE_URL: {error}"))?,
        cache: open_cache(&redis_url).await.map_err(|error| format!("REDIS_URL: {error}"))?,
        client: reqwest::Client::builder().timeout(Duration::from_secs(10)).build()?,
        webhook,
        new_notes: broadcast::channel(256).0,
    };
    let mut router =
        Router::new().route("/notes", post(add_note)).route("/notes/{id}", get(read_note)).route("/feed", get(feed));
    if let Some(directory) = env::var_os("STATIC_DIR") {
        router = router.nest_service("/static", ServeDir::new(directory));
    }
    let timeout = TimeoutLayer::with_status_code(StatusCode::GATEWAY_TIMEOUT, Duration::from_secs(30));
    Ok(router.layer(timeout).layer(CompressionLayer::new()).with_state(app))
}

async fn open_database(url: &str) -> sqlx::Result<PgPool> {
    let database = PgPoolOptions::new().acquire_timeout(Duration::from_secs(5)).connect(url).await?;
    sqlx::query(SCHEMA).execute(&database).await?;
    Ok(database)
}

async fn open_cache(url: &str) -> redis::RedisResult<ConnectionManager> {
    let config = ConnectionManagerConfig::new().set_number_of_retries(1);
    ConnectionManager::new_with_config(redis::Client::open(url)?, config).await
}

async fn add_note(
    State(app): State<App>,
    ConnectInfo(author): ConnectInfo<SocketAddr>,
    body: String,
) -> Result<(StatusCode, String), StatusCode> {
    if body.contains('\0') {
        return Ok((StatusCode::BAD_REQUEST, "a note cannot hold a NUL character\n".to_owned()));
    }
    let insert = sqlx::query_scalar("insert into notes (author, body) values ($1, $2) returning id");
    let id: i64 = insert.bind(author.ip().to_string()).bind(&body).fetch_one(&app.database).await.map_err(internal)?;
    // It fails only if nobody listens.
    let _ = app.new_notes.send(body.clone());
    if let Some(webhook) = app.webhook {
        let request = app.client.post(webhook).body(body).send();
        tokio::spawn(async { request.await.and_then(reqwest::Response::error_for_status).map_err(log) });
    }
    Ok((StatusCode::CREATED, format!("/notes/{id}\n")))
}

/// It works without the cache, so a failure of that is only logged.
async fn read_note(State(mut app): State<App>, Path(id): Path<i64>) -> Result<String, StatusCode> {
    let key = format!("note:{id}");
    if let Ok(Some(body)) = app.cache.get(&key).await.map_err(log) {
        return Ok(body);
    }
    let select = sqlx::query_scalar("select body from notes where id = $1").bind(id);
    let body: String = select.fetch_optional(&app.database).await.map_err(internal)?.ok_or(StatusCode::NOT_FOUND)?;
    app.cache.set_ex(key, &body, CACHE_SECONDS).await.unwrap_or_else(log);
    Ok(body)
}

/// A WebSocket that gets each new note.
async fn feed(State(app): State<App>, upgrade: WebSocketUpgrade) -> Response {
    let new_notes = app.new_notes.subscribe();
    upgrade.on_upgrade(async |socket| _ = forward(new_notes, socket).await)
}

/// Ends when the client leaves, or falls too far behind.
async fn forward(mut new_notes: broadcast::Receiver<String>, mut socket: WebSocket) -> Option<()> {
    loop {
        tokio::select! {
            note = new_notes.recv() => socket.send(Message::text(note.ok()?)).await.ok()?,
            message = socket.recv() => drop(message?.ok()?),
        }
    }
}

fn log(error: impl Error) {
    let _ = writeln!(io::stderr(), "service: {error}");
}

fn internal(error: impl Error) -> StatusCode {
    log(error);
    StatusCode::INTERNAL_SERVER_ERROR
}
