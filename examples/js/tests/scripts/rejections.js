process.on('unhandledRejection', (reason, promise) => {
  console.log('unhandled', reason, promise);
  process.nextTick(() => console.log('tick of', reason));
});
process.on('rejectionHandled', promise => console.log('handled at last', promise));
const [inTime, late] = [Promise.reject('in time'), Promise.reject('late')];
(async () => {
  throw 'async';
})();
queueMicrotask(() => process.nextTick(() => inTime.catch(console.log)));
setImmediate(() => late.catch(console.log));
