//! Connections between two hosts.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use futures::{AsyncReadExt, AsyncWriteExt};
use phaseloop::net::{TcpListener, TcpSocket, TcpStream};
use phaseloop::sim::{Link, Sim};
use phaseloop::time::{sleep, timeout};

use crate::support::ms;
use crate::{check, echo, idle, kind_of, ping, read_all, secs, serve, steady};

#[test]
fn a_megabyte_comes_back_whole_over_a_link_that_loses_segments() {
    check(
        |sim| sim.host("web", echo).links(Link::new().loss(0.1).duplication(0.5)),
        async |world| {
            let mut sent = vec![0; 1 << 20];
            fastrand::Rng::with_seed(world.seed()).fill(&mut sent);
            let stream = TcpStream::connect("web:80").await?;
            let send = async { (&stream).write_all(&sent).await.and((&stream).close().await) };
            assert!(futures::try_join!(send, read_all(&stream))?.1 == sent);
            assert!(world.elapsed() > ms(200));
            Ok(())
        },
    );
}

#[test]
fn a_handshake_and_an_exchange_each_take_a_round_trip() {
    check(
        |sim| sim.host("web", echo).host("far", echo).links(steady(ms(7))),
        async |world| {
            world.set_link_one_way("far", "client", steady(ms(100)));
            let near = TcpStream::connect((world.address("web"), 80)).await?;
            assert_eq!(world.elapsed(), ms(14));
            ping(&near).await?;
            assert_eq!(world.elapsed(), ms(28));
            TcpStream::connect((world.address("far"), 80)).await?;
            assert_eq!(world.elapsed(), ms(135));
            assert_eq!(
                (near.local_addr()?.ip(), near.peer_addr()?.ip()),
                (world.address("client"), world.address("web"))
            );
            Ok(())
        },
    );
}

#[test]
fn some_seeds_split_even_a_short_write_at_any_byte() {
    let greet = || serve(async |mut stream| stream.write_all(b"hello").await);
    let first_read = |seed| {
        let read = async |_| TcpStream::connect("web:80").await?.read(&mut [0; 16]).await;
        Sim::new(seed).host("web", greet).run(read).unwrap().unwrap()
    };
    assert!((0..500).map(first_read).collect::<BTreeSet<_>>().into_iter().eq(1..=5));
}

#[test]
fn a_writer_waits_until_the_peer_reads() {
    let late_reader = || serve(async |stream| (sleep(secs(10)).await, read_all(&stream).await).1);
    check(
        |sim| sim.host("web", late_reader),
        async |world| {
            let (mut stream, bytes) = (TcpStream::connect("web:80").await?, vec![0; 1 << 20]);
            assert_eq!(stream.write(&bytes).await?, 256 * 1024);
            assert!(timeout(secs(9), stream.write(&bytes)).await.is_err());
            stream.write_all(&bytes).await?;
            assert!(world.elapsed() > secs(10));
            Ok(())
        },
    );
}

#[test]
fn a_window_that_shrinks_under_bytes_that_were_read_opens_again() {
    check(
        |sim| sim,
        async |_| {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            let (mut near, (mut far, _)) =
                (TcpStream::connect(listener.local_addr()?).await?, listener.accept().await?);
            near.write_all(&[0; 20_000]).await?;
            far.read_exact(&mut [0; 20_000]).await?;
            near.set_send_buffer_size(0).and(far.set_recv_buffer_size(0))?;
            near.write_all(b"more").await
        },
    );
}

#[test]
fn closing_with_unread_data_resets_and_loses_what_had_not_left() {
    let hasty = || serve(async |mut stream| stream.readable().await.and(stream.write_all(&[1; 200_000]).await));
    check(
        |sim| sim.host("web", hasty),
        async |_| {
            let (mut stream, mut received) = (TcpStream::connect("web:80").await?, Vec::new());
            stream.write_all(b"?").await?;
            sleep(secs(1)).await;
            assert_eq!(kind_of(stream.read_to_end(&mut received).await), ErrorKind::ConnectionReset);
            assert_eq!(received.len(), 128 * 1024);
            Ok(())
        },
    );
}

#[test]
fn a_full_backlog_makes_clients_wait_and_in_the_end_time_out() {
    let accepts_once = async || {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([0, 0, 0, 0], 80).into())?;
        let listener = socket.listen(1)?;
        sleep(secs(10)).await;
        let _accepted = listener.accept().await?;
        idle().await
    };
    check(
        |sim| sim.host("web", accepts_once),
        async |world| {
            let attempt = async |_| (TcpStream::connect("web:80").await, world.elapsed().as_secs());
            let attempts = futures::future::join_all((0..4).map(attempt)).await;
            let mut ends: Vec<_> =
                attempts.iter().map(|(end, at)| (*at, end.as_ref().err().map(io::Error::kind))).collect();
            ends.sort();
            assert_eq!(ends, [(0, None), (0, None), (15, None), (127, Some(ErrorKind::TimedOut))]);
            Ok(())
        },
    );
}

#[test]
fn only_a_listener_on_an_outward_address_is_reached_from_other_hosts() {
    let program = async || {
        let _listeners = [TcpListener::bind("127.0.0.1:1")?, TcpListener::bind("web:2")?];
        assert_eq!(kind_of(TcpListener::bind("client:4")), ErrorKind::AddrNotAvailable);
        let (mut stream, peer) = TcpListener::bind("[::]:3")?.accept().await?;
        stream.write_all(peer.ip().to_string().as_bytes()).await
    };
    check(
        |sim| sim.host("web", program),
        async |world| {
            assert_eq!(kind_of(TcpStream::connect("web:1").await), ErrorKind::ConnectionRefused);
            assert_eq!(kind_of(TcpStream::connect("localhost:2").await), ErrorKind::ConnectionRefused);
            TcpStream::connect("web:2").await?;
            let seen_as = read_all(&TcpStream::connect("web:3").await?).await?;
            assert_eq!(seen_as, format!("::ffff:{}", world.address("client")).as_bytes());
            Ok(())
        },
    );
}

#[test]
fn closed_connections_give_their_ports_back() {
    let run = Sim::new(0).host("web", echo).run(async |world| {
        for _ in 0..30_000 {
            TcpStream::connect((world.address("web"), 80)).await?;
        }
        io::Result::Ok(())
    });
    run.unwrap().unwrap();
}

#[test]
fn a_proxy_that_would_splice_real_sockets_copies_simulated_ones() {
    let proxy = || {
        crate::serve(async |mut near| {
            let mut far = TcpStream::connect("web:80").await?;
            phaseloop::io::copy_bidirectional(&mut near, &mut far).await
        })
    };
    check(
        |sim| sim.host("web", echo).host("proxy", proxy),
        async |_| {
            let (stream, sent) = (TcpStream::connect("proxy:80").await?, vec![7; 1 << 19]);
            let send = async { (&stream).write_all(&sent).await.and((&stream).close().await) };
            assert!(futures::try_join!(send, crate::read_all(&stream))?.1 == sent);
            Ok(())
        },
    );
}
