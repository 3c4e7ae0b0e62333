process.on('exit', code => console.log('exit', code));
process.on('uncaughtException', () => {
  throw new Error('second');
});
throw new Error('first');
