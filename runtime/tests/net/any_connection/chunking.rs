//! Under random chunking and cancellation, a stream loses and repeats no byte.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::pin::pin;

use fastrand::Rng;
use futures::future::{Either, select};
use futures::{AsyncReadExt, AsyncWriteExt};

use super::{Stream, on_its_backends, pair};

/// Mostly small, and now and then more than the kernel's buffers hold.
fn chunk_size(random: &mut Rng) -> usize {
    let bits = random.u32(0..18);
    random.usize(1..=1 << bits)
}

/// Runs `operation` to its end, or else cancels it after up to two turns and gives `None`.
async fn perhaps(random: &mut Rng, operation: impl Future<Output = io::Result<usize>>) -> io::Result<Option<usize>> {
    let (turns_allowed, operation_goes_first) = (random.u32(0..6), random.bool());
    let cutoff = pin!(async {
        for _ in 0..turns_allowed {
            phaseloop::yield_now().await;
        }
    });
    let operation = pin!(operation);
    let result = match (turns_allowed, operation_goes_first) {
        (3.., _) => operation.await,
        (_, true) => match select(operation, cutoff).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => return Ok(None),
        },
        (_, false) => match select(cutoff, operation).await {
            Either::Left(_) => return Ok(None),
            Either::Right((result, _)) => result,
        },
    };
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

async fn send(mut stream: &Stream, mut rest: &[u8], mut random: Rng) -> io::Result<()> {
    while !rest.is_empty() {
        let chunk = &rest[..chunk_size(&mut random).min(rest.len())];
        let (head, tail) = chunk.split_at(random.usize(0..=chunk.len()));
        let written = match random.u32(0..3) {
            0 => perhaps(&mut random, stream.write(chunk)).await,
            1 => perhaps(&mut random, stream.write_vectored(&[IoSlice::new(head), IoSlice::new(tail)])).await,
            _ => perhaps(&mut random, async { stream.writable().await.and_then(|()| stream.try_write(chunk)) }).await,
        };
        rest = &rest[written?.unwrap_or(0)..];
    }
    stream.close().await
}

async fn receive(mut stream: &Stream, mut random: Rng) -> io::Result<Vec<u8>> {
    let mut received = Vec::new();
    loop {
        let mut buffer = vec![0; chunk_size(&mut random)];
        let read = match random.u32(0..4) {
            0 => perhaps(&mut random, stream.read(&mut buffer)).await,
            1 => {
                let middle = random.usize(0..=buffer.len());
                let (head, tail) = buffer.split_at_mut(middle);
                perhaps(&mut random, stream.read_vectored(&mut [IoSliceMut::new(head), IoSliceMut::new(tail)])).await
            }
            2 => perhaps(&mut random, stream.peek(&mut buffer)).await.map(|_| None),
            _ => {
                perhaps(&mut random, async { stream.readable().await.and_then(|()| stream.try_read(&mut buffer)) })
                    .await
            }
        };
        match read? {
            Some(0) => return Ok(received),
            count => received.extend(&buffer[..count.unwrap_or(0)]),
        }
    }
}

#[test]
fn both_directions_arrive_whole() {
    for seed in 0..12 {
        on_its_backends(async || {
            let mut random = Rng::with_seed(seed);
            let (near, far) = pair().await?;
            let mut directions = Vec::new();
            for (from, to) in [(&near, &far), (&far, &near)] {
                from.set_send_buffer_size(64 * 1024)?;
                let mut sent = vec![0; random.usize(0..1 << 20)];
                random.fill(&mut sent);
                let (sending, receiving) = (random.fork(), random.fork());
                directions.push(async move {
                    let ((), received) = futures::try_join!(send(from, &sent, sending), receive(to, receiving))?;
                    assert!(received == sent, "seed {seed}: {} bytes for {}", received.len(), sent.len());
                    io::Result::Ok(())
                });
            }
            futures::future::try_join_all(directions).await.map(drop)
        });
    }
}
