//! A host's loop, its clock, and how its program starts and ends.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;

use phaseloop::net::{TcpListener, TcpStream, lookup_host};
use phaseloop::sim::Sim;
use phaseloop::time::{self, sleep};
use phaseloop::{Phase, current_phase, current_turn, hooks, spawn, yield_now};

use crate::support::{Log, ms};
#[cfg(target_os = "linux")]
use crate::support::{count_own, in_own_process};
use crate::{check, echo, idle, kind_of, ping, secs};

#[test]
fn a_host_runs_its_callbacks_in_the_phases_and_turns_of_a_real_loop() {
    fn program(log: Log) {
        let note = move |what: &'static str| {
            let log = log.clone();
            move || log.push(format!("{what} in {} of turn {}", current_phase(), current_turn()))
        };
        let prepare = hooks::on_prepare(note("prepare"));
        phaseloop::set_immediate(note("immediate"));
        phaseloop::next_tick(note("tick"));
        let (later, again) = (note("timer"), note("immediate of a timer"));
        phaseloop::set_timeout(ms(5), move || {
            later();
            phaseloop::set_immediate(again);
        });
        let (exit, revived) = (note("before exit"), note("timer of before_exit"));
        phaseloop::before_exit(move || {
            exit();
            phaseloop::set_timeout(ms(1), move || drop((revived(), prepare)));
        });
    }
    let (real, simulated) = (Log::default(), Log::default());
    crate::support::virtual_runtime().run(|| program(real.clone()));
    let log = simulated.clone();
    let sim = Sim::new(0).host("a", move || {
        program(log.clone());
        std::future::ready(Ok(()))
    });
    assert!(!sim.run(async |world| (sleep(secs(1)).await, world.is_running("a")).1).unwrap());
    let real = real.take();
    assert!(real.len() > 6, "{real:?}");
    assert_eq!(simulated.take(), real);
}

#[test]
fn all_hosts_share_one_clock_and_a_year_takes_no_time() {
    let woke = Rc::new(Cell::new(None));
    let seen = woke.clone();
    let sleeper = move || {
        let woke = woke.clone();
        async move {
            sleep(secs(86_400)).await;
            woke.set(Some(time::now()));
            Ok(())
        }
    };
    let run = Sim::new(0).host("a", sleeper).run(async |world| {
        let start = time::now();
        sleep(secs(365 * 86_400)).await;
        (seen.get().unwrap() - start, world.elapsed())
    });
    assert_eq!(run.unwrap(), (secs(86_400), secs(365 * 86_400)));
}

#[test]
fn the_test_starts_after_hosts_that_read_files_before_they_listen() {
    let slow_starter = async || {
        for _ in 0..20 {
            phaseloop::fs::read("Cargo.toml").await?;
        }
        echo().await
    };
    check(|sim| sim.host("web", slow_starter), async |_| ping(&TcpStream::connect("web:80").await?).await);
}

#[test]
fn hosts_that_are_ready_together_run_in_an_order_that_the_seed_draws() {
    let order = |seed| {
        let log = Log::default();
        let add = |sim: Sim, name| {
            let say = log.say(name);
            sim.host(name, move || {
                say();
                std::future::ready(Ok(()))
            })
        };
        ["a", "b", "c"].into_iter().fold(Sim::new(seed), add).run(async |_| log.push("client")).unwrap();
        log.take()
    };
    let orders: std::collections::BTreeSet<_> = (0..100).map(order).collect();
    assert_eq!(orders.len(), 6);
    assert!(orders.iter().all(|order| order[3] == "client"));
}

#[test]
fn a_host_lives_while_its_tasks_do_and_then_its_port_refuses() {
    let once = || {
        let listener = TcpListener::bind("0.0.0.0:80");
        async move {
            let listener = listener?;
            spawn(async move { listener.accept().await.map(drop) });
            Ok(())
        }
    };
    check(
        |sim| sim.host("web", once),
        async |world| {
            assert!(crate::read_all(&TcpStream::connect("web:80").await?).await?.is_empty());
            assert!(!world.is_running("web"));
            assert_eq!(kind_of(TcpStream::connect("web:80").await), ErrorKind::ConnectionRefused);
            Ok(())
        },
    );
}

#[test]
fn a_host_that_never_rests_stops_neither_the_clock_nor_the_others() {
    let spin = async || loop {
        yield_now().await;
    };
    let run = Sim::new(0).host("busy", spin).host("web", echo).run(async |_| {
        sleep(secs(2)).await;
        ping(&TcpStream::connect("web:80").await?).await
    });
    run.unwrap().unwrap();
}

#[test]
fn a_channel_and_a_cancel_token_that_hosts_share_wake_them() {
    let (log, token) = (Log::default(), phaseloop::task::CancellationToken::new());
    let (sender, receiver) = futures::channel::oneshot::channel();
    let (sender, say, watched) = (Cell::new(Some(sender)), log.say("cancelled"), token.clone());
    let program = move || {
        let (sender, say, token) = (sender.take().unwrap(), say.clone(), watched.clone());
        async move {
            sleep(secs(5)).await;
            sender.send(spawn(idle())).unwrap();
            token.cancelled().await;
            say();
            Ok(())
        }
    };
    let run = Sim::new(0).host("a", program).run(async |world| {
        let task = receiver.await.unwrap();
        assert_eq!(world.elapsed(), secs(5));
        token.cancel();
        sleep(ms(1)).await;
        assert_eq!((log.take(), world.is_running("a")), (vec!["cancelled".into()], true));
        task.abort();
        sleep(ms(1)).await;
        world.is_running("a")
    });
    assert!(!run.unwrap());
}

#[test]
fn names_give_the_addresses_of_hosts_in_the_poll_phase() {
    check(
        |sim| sim.host("db.internal", idle),
        async |world| {
            world.host("late", echo);
            for (name, host) in [("db.internal", "db.internal"), ("DB.Internal.", "db.internal"), ("client", "client")]
            {
                assert!(lookup_host((name, 5)).await?.eq([(world.address(host), 5).into()]));
                assert_eq!(current_phase(), Phase::Poll);
            }
            let unknown = lookup_host("nobody:1").await.unwrap_err();
            assert_eq!(unknown.to_string(), "no simulated host is named \"nobody\"");
            ping(&TcpStream::connect("late:80").await?).await
        },
    );
}

#[test]
fn a_bad_name_is_refused_with_its_reason() {
    let message = |test: &dyn Fn(Sim)| {
        let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(Sim::new(0)))).unwrap_err();
        payload.downcast::<String>().map_or_else(|other| other.downcast::<&str>().unwrap().to_string(), |text| *text)
    };
    for (name, reason) in [("Client", "runs the test"), ("localhost", "itself"), ("a:1", "letters"), ("10.0.0.1", "IP")]
    {
        assert!(message(&|sim| drop(sim.host(name, idle))).contains(reason), "{name}");
    }
    assert!(message(&|sim| drop(sim.host("a", idle).host("A", idle).run(async |_| ()))).contains("already"));
    let failure = Sim::new(0).run(async |world| world.crash("wbe")).unwrap_err();
    assert!(failure.to_string().contains("no simulated host is named \"wbe\""), "{failure}");
    let failure = Sim::new(0).run(async |world| world.crash("client")).unwrap_err();
    assert!(failure.to_string().contains("runs the test"), "{failure}");
}

#[test]
fn a_run_leaves_nothing_of_its_hosts_behind() {
    let held = Rc::new(());
    for fails in [false, true] {
        let run = Sim::new(0).host("web", echo).run(async |world| {
            let (inner, held) = (world.clone(), held.clone());
            world.host("holder", move || {
                let kept = (inner.clone(), held.clone());
                async move { (idle().await, kept).0 }
            });
            let stream = TcpStream::connect("web:80").await.unwrap();
            assert!(!fails);
            stream
        });
        assert_eq!(Rc::strong_count(&held), 1);
        if let Ok(stream) = run {
            assert!(stream.peer_addr().unwrap_err().to_string().contains("outside its simulation"));
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_thousand_hosts_take_no_descriptor_and_no_thread() {
    in_own_process(|| {
        let (before, names) = ((count_own("fd"), count_own("task")), (0..1000).map(|index| format!("host-{index}")));
        let program = async || {
            let _stop = phaseloop::signal::termination()?;
            phaseloop::spawn_blocking(|| ()).await?;
            echo().await
        };
        let run = names.clone().fold(Sim::new(0), |sim, name| sim.host(name, program)).run(async |_| {
            let visit = async |name| {
                let stream = TcpStream::connect((name, 80)).await?;
                ping(&stream).await.map(|()| stream)
            };
            let streams = futures::future::try_join_all(names.map(visit)).await.unwrap();
            (streams.len(), (count_own("fd"), count_own("task")))
        });
        assert_eq!(run.unwrap(), (1000, before));
    });
}
