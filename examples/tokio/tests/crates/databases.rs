//! sqlx, deadpool-postgres and redis, against real servers.

use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use phaseloop::time;
use redis::AsyncCommands;
use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::servers::{Redis, deadpool, postgres_url};

#[phaseloop::test(tokio)]
async fn sqlx_queries_streams_rolls_back_and_listens() {
    let Some(url) = postgres_url() else { return };
    let pool = PgPoolOptions::new().max_connections(4).connect(&url).await.unwrap();
    let doubles = (0..100).map(|number| sqlx::query_scalar::<_, i32>("select 2 * $1").bind(number).fetch_one(&pool));
    assert!(join_all(doubles).await.into_iter().map(Result::unwrap).eq((0..200).step_by(2)));

    let rows = sqlx::query_scalar::<_, i32>("select generate_series(1, 20000)").fetch(&pool);
    assert!(rows.try_collect::<Vec<_>>().await.unwrap().into_iter().eq(1..=20_000));

    let mut transaction = pool.begin().await.unwrap();
    sqlx::query("create table never_committed ()").execute(&mut *transaction).await.unwrap();
    drop(transaction);
    let error = sqlx::query("select from never_committed").execute(&pool).await.unwrap_err();
    assert!(error.to_string().contains("does not exist"), "{error}");

    let mut listener = PgListener::connect_with(&pool).await.unwrap();
    listener.listen("news").await.unwrap();
    sqlx::query("notify news, 'hello'").execute(&pool).await.unwrap();
    assert_eq!(listener.recv().await.unwrap().payload(), "hello");
    drop(listener);
    pool.close().await;
}

#[phaseloop::test(tokio)]
async fn sqlxs_pool_times_out_on_a_paused_clock_and_goes_on() {
    let Some(url) = postgres_url() else { return };
    let pool = PgPoolOptions::new().max_connections(1).connect(&url).await.unwrap();
    let only = pool.acquire().await.unwrap();
    time::pause();
    let start = time::now();
    assert!(matches!(pool.acquire().await, Err(sqlx::Error::PoolTimedOut)));
    assert_eq!(time::elapsed(start).as_secs(), 30);
    time::resume();
    drop(only);
    assert_eq!(sqlx::query_scalar::<_, i32>("select 1").fetch_one(&pool).await.unwrap(), 1);
}

#[phaseloop::test(tokio)]
async fn deadpool_queries_waits_and_times_out() {
    let Some(url) = postgres_url() else { return };
    let pool = deadpool(&url, 2);
    let double = async |number: i32| -> i32 {
        pool.get().await.unwrap().query_one("select 2 * $1::int", &[&number]).await.unwrap().get(0)
    };
    assert!(join_all((0..100).map(double)).await.into_iter().eq((0..200).step_by(2)));

    let _both = join_all([pool.get(), pool.get()]).await;
    let timeouts = deadpool_postgres::Timeouts::wait_millis(5);
    assert!(matches!(pool.timeout_get(&timeouts).await, Err(deadpool_postgres::PoolError::Timeout(_))));
}

#[phaseloop::test(tokio)]
async fn redis_pipelines_and_publishes() {
    let Some(redis) = Redis::new() else { return };
    let connection = redis.client().get_multiplexed_async_connection().await.unwrap();
    let counts = (0..200).map(async |_| connection.clone().incr::<_, _, u32>("count", 1).await.unwrap());
    assert_eq!(join_all(counts).await.into_iter().sum::<u32>(), 200 * 201 / 2);

    let mut subscriber = redis.client().get_async_pubsub().await.unwrap();
    subscriber.subscribe("news").await.unwrap();
    let () = connection.clone().publish("news", "hello").await.unwrap();
    assert_eq!(subscriber.on_message().next().await.unwrap().get_payload::<String>().unwrap(), "hello");
}

#[phaseloop::test(tokio)]
async fn redis_reconnects_after_its_server_has_restarted() {
    let Some(mut redis) = Redis::new() else { return };
    let mut manager = redis.client().get_connection_manager().await.unwrap();
    let () = manager.set("count", 41).await.unwrap();
    redis.kill();
    manager.get::<_, u32>("count").await.unwrap_err();
    // Its first attempts to reconnect fail, so it needs tokio's timers for the later ones.
    time::sleep(Duration::from_millis(20)).await;
    redis.start();
    assert_eq!(manager.incr::<_, _, u32>("count", 1).await.unwrap(), 1);
}
