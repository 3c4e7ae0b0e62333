//! Where Node 10 differs. The ordering corpus holds the rest.

use phaseloop::{Profile, set_immediate, set_timeout};

use crate::support::ms;
use crate::{order_in, say_then};

#[test]
fn one_checkpoint_serves_a_timer_list_and_one_the_check_phase() {
    let script = || {
        for n in [1, 2] {
            set_immediate(move || say_then(format!("i{n}"), format!("m{n}")));
            set_timeout(ms(1), move || say_then(format!("t{n}"), format!("p{n}")));
        }
    };
    assert_eq!(order_in(Profile::Node10, script), "i1 i2 m1 m2 t1 t2 p1 p2");
    assert_eq!(order_in(Profile::Node, script), "i1 m1 i2 m2 t1 p1 t2 p2");
}
