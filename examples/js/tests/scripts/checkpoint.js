async function first() {
  console.log('first starts');
  await second();
  console.log('first ends');
}
async function second() {
  console.log('second');
}
setTimeout(() => {
  console.log('timeout');
  Promise.resolve().then(() => console.log('its promise'));
  process.nextTick(() => console.log('its tick'));
});
setImmediate(console.log, 'immediate', 'with arguments');
first();
queueMicrotask(() => {
  process.nextTick(() => console.log('tick from a microtask'));
  queueMicrotask(() => console.log('microtask from a microtask'));
});
Promise.resolve().then(() => Promise.resolve('late')).then(console.log);
Promise.resolve().then(() => 1).then(() => 2).then(() => 3).then(console.log).then(() => console.log('last'));
process.nextTick(console.log, 'tick');
console.log('script ends');
