//! Runs a scenario through the public API, op for op as corpus/run.js runs it on Node.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use phaseloop::net::TcpListener;
use phaseloop::time::{self, js_delay};
use phaseloop::{Builder, Immediate, Promise, Resolver, Timer};

use crate::scenario::{Body, Expression, Op};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Clock {
    Real,
    Virtual,
    /// Virtual, with seeded stalls between ops, as on a slow machine.
    Stalling(u64),
}

#[derive(Clone)]
enum Handle {
    Timer(Timer),
    Immediate(Immediate),
}

type Deferred = (Promise<()>, Option<Resolver<()>>);

struct Interpreter {
    clock: Clock,
    stalls: RefCell<Option<fastrand::Rng>>,
    log: RefCell<Vec<String>>,
    handles: RefCell<HashMap<String, Handle>>,
    deferreds: RefCell<HashMap<String, Deferred>>,
}

pub(crate) fn log_of(scenario: &Body, builder: Builder, clock: Clock) -> Vec<String> {
    let stalls = if let Clock::Stalling(seed) = clock { Some(fastrand::Rng::with_seed(seed)) } else { None };
    let interpreter = Rc::new(Interpreter {
        clock,
        stalls: RefCell::new(stalls),
        log: RefCell::default(),
        handles: RefCell::default(),
        deferreds: RefCell::default(),
    });
    let runtime = builder.virtual_time(!matches!(clock, Clock::Real)).build().unwrap();
    runtime.run(|| interpreter.run(scenario));
    // Callbacks hold the interpreter, and these two hold callbacks.
    drop((interpreter.handles.take(), interpreter.deferreds.take()));
    interpreter.log.take()
}

impl Interpreter {
    fn run(self: &Rc<Self>, body: &Body) {
        body.0.iter().for_each(|op| self.step(op));
        self.stall();
    }

    fn callback(self: &Rc<Self>, body: &Body) -> impl Fn() + use<> {
        let (this, body) = (self.clone(), body.clone());
        move || this.run(&body)
    }

    fn step(self: &Rc<Self>, op: &Op) {
        self.stall();
        match op {
            Op::Log(text) => self.log.borrow_mut().push(text.clone()),
            Op::Busy(ms) => match self.clock {
                Clock::Real => std::thread::sleep(Duration::from_millis(*ms)),
                _ => time::advance(Duration::from_millis(*ms)),
            },
            // Only a timer with a name can be refreshed.
            Op::Timeout { ms, id: None, body } => drop(phaseloop::set_timeout(js_delay(*ms), self.callback(body))),
            Op::Timeout { ms, id, body } => {
                self.name(id, Handle::Timer(Timer::restartable(js_delay(*ms), self.callback(body))))
            }
            Op::Interval { ms, times, id, body } => self.name(id, Handle::Timer(self.interval(*ms, *times, body))),
            Op::Immediate { id, body } => {
                self.name(id, Handle::Immediate(phaseloop::set_immediate(self.callback(body))))
            }
            Op::NextTick(body) => phaseloop::next_tick(self.callback(body)),
            Op::Microtask(body) => phaseloop::queue_microtask(self.callback(body)),
            Op::ReadFile(body) => {
                let callback = self.callback(body);
                phaseloop::fs::read_file(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), move |content| {
                    assert!(!content.unwrap().is_empty());
                    callback();
                });
            }
            Op::CloseHandle(body) => TcpListener::bind("127.0.0.1:0").unwrap().close_then(self.callback(body)),
            Op::BeforeExit(body) => phaseloop::before_exit(self.callback(body)),
            Op::Clear(id) => self.act_on(id, Timer::clear, Immediate::clear),
            Op::Ref(id) => self.act_on(id, Timer::ref_, Immediate::ref_),
            Op::Unref(id) => self.act_on(id, Timer::unref, Immediate::unref),
            Op::Refresh(id) => self.act_on(id, Timer::refresh, |_| panic!("an immediate cannot be refreshed")),
            Op::Promise(expression) => drop(self.evaluate(expression)),
            Op::Resolve { id, with } => {
                let with = with.as_ref().map(|expression| self.evaluate(expression));
                if let Some(resolver) = self.deferred(id, |deferred| deferred.1.take()) {
                    resolve(resolver, with);
                }
            }
            Op::Await(_) => panic!("`await` outside an async body"),
        }
    }

    fn interval(self: &Rc<Self>, ms: f64, times: u32, body: &Body) -> Timer {
        let (callback, own, mut runs) = (self.callback(body), Rc::new(OnceCell::<Timer>::new()), 0);
        let seen_from_inside = own.clone();
        let timer = phaseloop::set_interval(js_delay(ms), move || {
            callback();
            runs += 1;
            if runs == times {
                seen_from_inside.get().unwrap().clear();
            }
        });
        own.get_or_init(|| timer).clone()
    }

    fn evaluate(self: &Rc<Self>, expression: &Expression) -> Promise<()> {
        self.stall();
        let each = |all: &[Expression]| all.iter().map(|one| self.evaluate(one)).collect::<Vec<_>>();
        let (promise, resolver) = Promise::pending();
        match expression.clone() {
            Expression::Resolved => return Promise::resolved(()),
            Expression::Deferred(id) => return self.deferred(&id, |deferred| deferred.0.clone()),
            Expression::All(all) => return Promise::all(each(&all)),
            Expression::Race(all) => return Promise::race(each(&all)),
            Expression::Then { on, body, returns } => {
                let (this, callback) = (self.clone(), self.callback(&body));
                let Some(returns) = returns else { return self.evaluate(&on).then(move |()| callback()) };
                return self.evaluate(&on).and_then(move |()| {
                    callback();
                    this.evaluate(&returns)
                });
            }
            Expression::NextCheck => drop(phaseloop::set_immediate(|| resolver.resolve(()))),
            Expression::Sleep(ms) => drop(phaseloop::set_timeout(js_delay(ms), || resolver.resolve(()))),
            Expression::Async { body, returns: None } => return Promise::from_async(self.clone().async_body(body)),
            Expression::Async { body, returns: Some(returns) } => {
                let this = self.clone();
                Promise::<()>::from_async(async move {
                    this.clone().async_body(body).await.map(|()| resolver.follow(this.evaluate(&returns)))
                });
            }
        }
        promise
    }

    async fn async_body(self: Rc<Self>, body: Body) -> Result<(), std::convert::Infallible> {
        for op in body.0.iter() {
            match op {
                Op::Await(expression) => self.evaluate(expression).await?,
                other => self.step(other),
            }
        }
        Ok(())
    }

    fn name(&self, id: &Option<String>, handle: Handle) {
        let _replaced = id.as_ref().and_then(|id| self.handles.borrow_mut().insert(id.clone(), handle));
    }

    fn act_on(&self, id: &str, on_timer: fn(&Timer), on_immediate: fn(&Immediate)) {
        let handle = self.handles.borrow().get(id).cloned();
        match handle {
            Some(Handle::Timer(timer)) => on_timer(&timer),
            Some(Handle::Immediate(immediate)) => on_immediate(&immediate),
            None => {}
        }
    }

    fn deferred<R>(&self, id: &str, action: impl FnOnce(&mut Deferred) -> R) -> R {
        action(self.deferreds.borrow_mut().entry(id.to_owned()).or_insert_with(|| {
            let (promise, resolver) = Promise::pending();
            (promise, Some(resolver))
        }))
    }

    fn stall(&self) {
        if let Some(random) = &mut *self.stalls.borrow_mut()
            && random.f64() < 0.15
        {
            let longest = if random.f64() < 0.25 { 12_000 } else { 1_500 };
            time::advance(Duration::from_micros(random.u64(..longest)));
        }
    }
}

fn resolve(resolver: Resolver<()>, with: Option<Promise<()>>) {
    match with {
        Some(promise) => resolver.follow(promise),
        None => resolver.resolve(()),
    }
}
