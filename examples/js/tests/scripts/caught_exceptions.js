process.on('uncaughtException', (error, origin) => console.log('caught', error.code ?? error.message ?? error, origin));
setImmediate(() => {
  process.nextTick(() => console.log('the tick of the thrower'));
  throw new Error('from an immediate');
});
setImmediate(() => console.log('next immediate'));
setImmediate(() => {
  queueMicrotask(() => {
    throw 'from a microtask';
  });
  queueMicrotask(() => console.log('next microtask'));
  Promise.reject(new Error('rejected'));
  Promise.reject(42);
});
throw new Error('from the script');
