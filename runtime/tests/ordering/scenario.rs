//! The corpus's format, which corpus/FORMAT.md describes.

use std::rc::Rc;

use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) scenario: Body,
    pub(crate) expect: Vec<String>,
    pub(crate) expect_node10: Option<Vec<String>>,
}

#[derive(Deserialize, Clone)]
#[serde(from = "Vec<Op>")]
pub(crate) struct Body(pub(crate) Rc<[Op]>);

impl From<Vec<Op>> for Body {
    fn from(ops: Vec<Op>) -> Self {
        Self(ops.into())
    }
}

#[derive(Deserialize, Clone)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Op {
    Log(String),
    Busy(u64),
    Timeout { ms: f64, id: Option<String>, body: Body },
    Interval { ms: f64, times: u32, id: Option<String>, body: Body },
    Immediate { id: Option<String>, body: Body },
    NextTick(Body),
    Microtask(Body),
    ReadFile(Body),
    CloseHandle(Body),
    BeforeExit(Body),
    Clear(String),
    Ref(String),
    Unref(String),
    Refresh(String),
    Promise(Expression),
    Resolve { id: String, with: Option<Expression> },
    Await(Expression),
}

#[derive(Deserialize, Clone)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Expression {
    Resolved,
    NextCheck,
    Sleep(f64),
    Deferred(String),
    All(Vec<Expression>),
    Race(Vec<Expression>),
    Then { on: Box<Expression>, body: Body, returns: Option<Box<Expression>> },
    Async { body: Body, returns: Option<Box<Expression>> },
}
