const timers = require('timers/promises');

const target = new EventTarget();
const removed = () => console.log('removed');
target.addEventListener('error', () => (queueMicrotask(() => console.log('microtask')), target.removeEventListener('error', removed)));
target.addEventListener('error', removed);
target.addEventListener('error', event => console.log(event.type, event.target === target), { once: true });
target.dispatchEvent(new Event('error'));
target.dispatchEvent(new Event('error'));

const show = error => console.log(error.name, error.code, error.message, error.cause.name ?? error.cause);
(async () => {
  await timers.setImmediate(1, { signal: AbortSignal.abort('early') }).catch(show);
  let controller = new AbortController();
  timers.setTimeout(60000, 1, controller).catch(show);
  controller.abort();
  for (let job = 0; job < 9; job++) console.log(await job);
  controller = new AbortController();
  console.log(await timers.setTimeout(1, 'in time', controller));
  await (async () => { for await (const _ of timers.setInterval(1, 0, controller)) controller.abort('enough'); })().catch(show);
  await timers.setTimeout(60000, 1, { signal: AbortSignal.timeout(1) }).catch(show);
  for (const byte of Buffer.from('é\n')) process.stdout.write(new Uint8Array([byte]));
})();
