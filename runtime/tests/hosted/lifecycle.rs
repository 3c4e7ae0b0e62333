//! Starting, idling and ending with tokio hosted, and the report when it is not.

use std::future::pending;
use std::sync::Arc;
#[cfg(target_os = "linux")]
use std::{fs, thread};

use phaseloop::{Runtime, time};
#[cfg(target_os = "linux")]
use tokio::sync::oneshot;

use crate::hosting;
#[cfg(target_os = "linux")]
use crate::support::{count_own, in_own_process};
use crate::support::{is_rerun, ms, rerun};

#[test]
fn hosted_tasks_hold_no_loop_alive_and_are_dropped_with_the_runtime() {
    let (runtime, owned) = (hosting(), Arc::new(()));
    let held = owned.clone();
    runtime.run(|| {
        tokio::spawn(async move {
            time::sleep(ms(3_600_000)).await;
            drop(held);
        });
        phaseloop::set_timeout(ms(2), || ());
    });
    assert_eq!(Arc::strong_count(&owned), 2);
    drop(runtime);
    assert_eq!(Arc::strong_count(&owned), 1);
}

#[test]
fn destructors_may_spawn_on_the_other_runtime_during_a_shutdown() {
    struct OnDrop(fn(Arc<()>), Arc<()>);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0(self.1.clone());
        }
    }
    async fn hold<T>(value: T) {
        pending::<()>().await;
        drop(value);
    }
    let owned = Arc::new(());
    hosting().block_on(async {
        phaseloop::spawn(hold(OnDrop(|held| drop(tokio::spawn(hold(held))), owned.clone())));
        tokio::spawn(hold(OnDrop(|held| drop(phaseloop::spawn(hold(held))), owned.clone())));
        phaseloop::yield_now().await;
    });
    assert_eq!(Arc::strong_count(&owned), 1);
}

#[test]
fn a_hosted_task_goes_on_across_calls_of_block_on() {
    let runtime = hosting();
    let task = runtime.block_on(async { Some(tokio::spawn(tokio::time::sleep(ms(2)))) }).unwrap();
    runtime.block_on(task).unwrap();
}

#[phaseloop::test(tokio)]
async fn a_hosted_tasks_panic_goes_to_its_handle() {
    assert!(tokio::spawn(async { panic!("contained") }).await.unwrap_err().is_panic());
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_loop_has_no_other_thread_and_does_not_wake() {
    in_own_process(|| {
        let threads = count_own("task");
        let task = fs::canonicalize("/proc/thread-self").unwrap();
        let field = move |name: &str| {
            let status = fs::read_to_string(task.join("status")).unwrap();
            status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
        };
        hosting().block_on(async {
            tokio::spawn(tokio::time::sleep(ms(1))).await.unwrap();
            time::sleep(ms(1)).await;
            assert_eq!(count_own("task"), threads);
            let (sender, receiver) = oneshot::channel();
            thread::spawn(move || {
                while !field("State:").starts_with('S') {
                    thread::yield_now();
                }
                thread::sleep(ms(50));
                let before = field("voluntary_ctxt_switches:");
                thread::sleep(ms(200));
                sender.send((before, field("voluntary_ctxt_switches:"))).unwrap();
            });
            let (before, after) = receiver.await.unwrap();
            assert_eq!(before, after);
        });
    });
}

#[test]
fn tokios_panic_on_a_loop_that_does_not_host_it_names_the_switch() {
    const SWITCH: &str = "#[phaseloop::main(tokio)]";
    if is_rerun() {
        let task = || phaseloop::spawn(async { tokio::time::sleep(ms(1)).await });
        let error = Runtime::new().unwrap().block_on(async { task().await }).unwrap_err();
        return assert!(error.to_string().contains(SWITCH), "{error}");
    }
    let output = rerun().output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.contains(SWITCH), "{stderr}");
}

#[test]
fn a_worker_hosts_tokio_if_the_loop_that_starts_it_does() {
    let worker_hosts =
        || async { phaseloop::worker::spawn(async || tokio::runtime::Handle::try_current().is_ok()).unwrap().await };
    assert!(hosting().block_on(worker_hosts()).unwrap());
    assert!(!Runtime::new().unwrap().block_on(worker_hosts()).unwrap());
}
