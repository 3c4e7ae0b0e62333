import { scheduler, setImmediate, setInterval, setTimeout as sleep } from 'node:timers/promises';
import fs from 'fs';

process.nextTick(() => console.log('tick'));
Promise.resolve().then(() => console.log('in a module, microtasks go first'));
sleep(60000, 'never', { ref: false }).then(console.log);
console.log(await sleep(2, 'slept'), await setImmediate('checked'), await scheduler.wait(1));
let periods = 0;
for await (const word of setInterval(1, 'period')) {
  console.log(word, ++periods);
  if (periods === 3) break;
}
console.log(typeof fs.readFile, typeof require, performance.now() > 2);
await new Promise(() => {});
