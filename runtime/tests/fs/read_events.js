// Runs one scenario of read_events.rs on Node: node read_events.js PATH TRIGGER ACTION
const [path, trigger, action] = process.argv.slice(2);
const stream = require('fs').createReadStream(path, { highWaterMark: 3 });
const log = [];
let acted = false;

function note(name) {
  log.push(name);
  if (name !== 'start') {
    queueMicrotask(() => log.push('microtask'));
    process.nextTick(() => log.push('tick'));
    if (action !== 'pause') setImmediate(() => log.push('immediate'));
  }
  if (name !== trigger || acted) return;
  acted = true;
  if (action === 'destroy') stream.destroy();
  if (action === 'pause') {
    stream.pause();
    process.once('beforeExit', () => {
      queueMicrotask(() => log.push('microtask'));
      stream.resume();
      log.push('resumed');
    });
  }
}

for (const name of ['open', 'end', 'error', 'close']) stream.on(name, () => note(name));
stream.on('data', (chunk) => note(String(chunk)));
note('start');
process.on('exit', () => console.log(log.join(' ')));
