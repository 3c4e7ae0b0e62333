//! One pool for all the workers of a cluster. A connection is driven by the worker that opened it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::{Router, routing};
use futures::future::join_all;
use phaseloop::cluster::Cluster;
use phaseloop::task::CancellationToken;
use phaseloop::{http, time};
use redis::AsyncCommands;
use sqlx::postgres::PgPoolOptions;
use tokio::sync::{Semaphore, mpsc};

use crate::servers::{Redis, deadpool, postgres_url};
use crate::serving::{client, get, listen, on_axum};

const WORKERS: usize = 2;

/// Serves `query`, which must give "42", through the deaths of all workers and then through a stop.
async fn survives_replaced_workers<F>(query: impl Fn() -> F + Clone + Send + Sync + 'static)
where
    F: Future<Output = String> + Send + 'static,
{
    let (stop, deaths) = (CancellationToken::new(), Arc::new(Semaphore::new(0)));
    let (report_start, mut starts) = mpsc::unbounded_channel();
    let during_stop = {
        let (stop, query) = (stop.clone(), query.clone());
        move || async move {
            stop.cancel();
            // By now the other worker has nothing left to serve.
            time::sleep(Duration::from_millis(100)).await;
            join_all((0..8).map(|_| query())).await.concat()
        }
    };
    let router = Router::new().route("/", routing::get(query)).route("/stop", routing::get(during_stop));
    let ((listener, url), may_die) = (listen(), deaths.clone());
    let cluster = Cluster::new(listener).workers(WORKERS).on_death(|_| ()).stop_on(stop.cancelled_owned());
    let serving = phaseloop::spawn(cluster.serve(async move |listener, _, stop| {
        report_start.send(()).unwrap();
        tokio::select! {
            served = http::serve(listener, router.clone()).stop_on(stop.cancelled_owned()).into_future() => served,
            Ok(permit) = may_die.acquire() => {
                permit.forget();
                Err(io::Error::other("told to die"))
            }
        }
    }));
    for dying in [0, WORKERS] {
        deaths.add_permits(dying);
        for _ in 0..WORKERS {
            starts.recv().await.unwrap();
        }
        let client = client();
        for _ in 0..3 {
            assert_eq!(join_all((0..16).map(|_| get(&client, &url))).await, ["42"; 16]);
        }
    }
    assert_eq!(get(&client(), &format!("{url}/stop")).await, "42".repeat(8));
    serving.await.unwrap().expect("the pool's idle connections hold no worker");
}

/// sqlx reads a socket before it asks tokio about it. So a connection whose worker has died passes the pool's ping if
/// the answer is already there, and fails its first read that has to wait.
#[phaseloop::test(tokio)]
async fn an_sqlx_pool_loses_at_most_one_query_for_each_connection_of_a_dead_worker_and_does_not_hold_up_the_stop() {
    const CONNECTIONS: u32 = 4;
    let Some(url) = postgres_url() else { return };
    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).connect(&url).await.unwrap();
    let losses = Arc::new(AtomicU32::new(0));
    survives_replaced_workers(move || {
        let (pool, losses) = (pool.clone(), losses.clone());
        async move {
            loop {
                match sqlx::query_scalar("select '42'").fetch_one(&pool).await {
                    Err(sqlx::Error::Io(error)) if tokio::runtime::is_rt_shutdown_err(&error) => {
                        assert!(losses.fetch_add(1, Ordering::Relaxed) < CONNECTIONS);
                    }
                    result => return result.unwrap(),
                }
            }
        }
    })
    .await;
}

#[phaseloop::test(tokio)]
async fn a_deadpool_survives_replaced_workers_and_does_not_hold_up_the_stop() {
    let Some(url) = postgres_url() else { return };
    let pool = deadpool(&url, 4);
    survives_replaced_workers(move || {
        let pool = pool.clone();
        async move { pool.get().await.unwrap().query_one("select '42'", &[]).await.unwrap().get(0) }
    })
    .await;
}

#[phaseloop::test(tokio)]
async fn a_redis_connection_survives_replaced_workers_and_does_not_hold_up_the_stop() {
    let Some(redis) = Redis::new() else { return };
    let mut manager = redis.client().get_connection_manager().await.unwrap();
    let () = manager.set("answer", 42).await.unwrap();
    survives_replaced_workers(move || {
        let mut manager = manager.clone();
        async move { manager.get("answer").await.unwrap() }
    })
    .await;
}

#[phaseloop::test(tokio)]
async fn a_reqwest_client_survives_replaced_workers_and_does_not_hold_up_the_stop() {
    let (shared, upstream) = (client(), on_axum(Router::new().fallback(async || "42")).await);
    survives_replaced_workers(move || {
        let (shared, upstream) = (shared.clone(), upstream.clone());
        async move { get(&shared, &upstream).await }
    })
    .await;
}
