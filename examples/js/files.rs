//! Reading files. A result reaches JavaScript as `{ bytes }` or as `{ kind, reason }`.

use std::io::{self, Read};

use phaseloop::Handle;
use phaseloop::fs::{ReadEvents, ReadStream};
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result, TypedArray, Value};

use crate::engine::{CallbackId, call, call_with};
use crate::host::methods;

pub(crate) fn add<'js>(host: &Object<'js>) -> Result<()> {
    let read_file = |id, path: String| {
        phaseloop::fs::read_file(path, move |content| call_with(id, |ctx| outcome(ctx, content.as_deref())));
    };
    let read_standard_input = |ctx: Ctx<'js>| {
        let mut content = Vec::new();
        outcome(&ctx, io::stdin().read_to_end(&mut content).as_ref().map(|_| &*content))
    };
    host.set("readFile", Func::from(read_file))?;
    host.set("readFileSync", Func::from(|ctx: Ctx<'js>, path: String| outcome(&ctx, std::fs::read(path).as_deref())))?;
    host.set("readStandardInput", Func::from(read_standard_input))?;
    host.set("nextPoll", Func::from(|id| Handle::current().post(move || call(id)).expect("the loop is running")))?;
    host.set("openStream", Func::from(open_stream))
}

/// `listeners` has a callback for each event. Data flows once `flow` has been called.
fn open_stream<'js>(ctx: Ctx<'js>, path: String, options: Object<'js>, listeners: Object<'js>) -> Result<Object<'js>> {
    let number = |name| options.get::<_, f64>(name).map(|number| number as u64);
    let (range, chunk_size) = (number("start")?..number("end")?.saturating_add(1), number("highWaterMark")?);
    let stream = ReadStream::open(path).chunk_size(chunk_size as usize);
    // A pipe has no positions.
    let stream = if range == (0..u64::MAX) { stream } else { stream.range(range) }.events();

    let listener = |name| listeners.get::<_, CallbackId>(name);
    let (open, data, end) = (listener("open")?, listener("data")?, listener("end")?);
    let (error, close) = (listener("error")?, listener("close")?);
    stream
        .on_open(move || call(open))
        .on_end(move || call(end))
        .on_error(move |failure| call_with(error, |ctx| outcome(ctx, Err(failure))))
        .on_close(move || call(close));
    let list =
        [("pause", ReadEvents::pause as fn(&_)), ("resume", ReadEvents::resume), ("destroy", ReadEvents::destroy)];
    let handle = methods(ctx, stream.clone(), &list)?;
    let flow = move || _ = stream.on_data(move |chunk| call_with(data, |ctx| outcome(ctx, Ok(chunk))));
    handle.set("flow", Func::from(flow))?;
    Ok(handle)
}

fn outcome<'js>(ctx: &Ctx<'js>, result: std::result::Result<&[u8], &io::Error>) -> Result<Value<'js>> {
    let object = Object::new(ctx.clone())?;
    match result {
        Ok(bytes) => object.set("bytes", TypedArray::<u8>::new_copy(ctx.clone(), bytes)?)?,
        Err(error) => {
            object.set("kind", format!("{:?}", error.kind()))?;
            object.set("reason", error.to_string())?;
        }
    }
    Ok(object.into_value())
}
