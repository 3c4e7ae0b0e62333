let rounds = 0;
process.on('beforeExit', code => {
  console.log('beforeExit', code);
  if (++rounds < 3) setImmediate(() => console.log('more work'));
});
process.on('exit', code => {
  console.log('exit', code);
  setTimeout(() => console.log('never'));
  process.nextTick(() => console.log('never'));
  Promise.resolve().then(() => console.log('a microtask still runs'));
});
process.exitCode = 3;
