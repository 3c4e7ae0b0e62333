process.on('exit', code => console.log('exit', code));
process.on('beforeExit', () => console.log('never'));
setImmediate(() => {
  process.nextTick(() => console.log('never'));
  throw new RangeError('too far');
});
