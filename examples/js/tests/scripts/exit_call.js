process.on('exit', code => console.log('exit', code));
process.on('beforeExit', () => console.log('never'));
setTimeout(async () => {
  process.nextTick(() => console.log('never'));
  try {
    new Promise(() => process.exit(4));
    console.log('never');
  } finally {
    console.log('never');
  }
});
setTimeout(() => console.log('never'), 60000);
