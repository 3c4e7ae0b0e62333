// Node's side of benches/workloads: node --expose-gc workloads.js one WORKLOAD node COUNT BATCH FOLDER
'use strict';
const assert = require('node:assert');
const { spawn } = require('node:child_process');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { Worker } = require('node:worker_threads');

const [, name, , count, batch, folder] = process.argv.slice(2);
const CHUNK = 64 * 1024;
const sumBelow = (limit) => (limit * (limit - 1)) / 2;
const longDelay = (index) => 600_000 + (index % 1000);
const nextTurn = () => new Promise(setImmediate);
const now = () => Number(process.hrtime.bigint());

// Times `oneBatch`, as often as makes `count` operations.
async function timed(count, batch, oneBatch) {
  const [cpuBefore, start] = [process.cpuUsage(), now()];
  for (let done = 0; done < count; done += batch) await oneBatch();
  const { user, system } = process.cpuUsage(cpuBefore);
  return { cpu: ((user + system) * 1000) / count, wall: (now() - start) / count };
}

// Times `count` operations in a row, in callback style, which is Node's quickest.
function timedChain(count, step) {
  return timed(count, count, () => new Promise((resolve) => {
    let left = count;
    const next = () => (left-- > 0 ? step(next) : resolve());
    next();
  }));
}

function addUp(count, batch, queue) {
  return timed(count, batch, async () => {
    let sum = 0;
    const add = (number) => { sum += number; };
    for (let number = 0; number < batch; number++) queue(add, number);
    await nextTurn();
    assert.equal(sum, sumBelow(batch));
  });
}

async function forkRoundTrips(count, length) {
  const echo = 'exec cat <&$NODE_CHANNEL_FD >&$NODE_CHANNEL_FD';
  const child = spawn('bash', ['-c', echo], { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const records = Array.from({ length }, (_, id) => ({ id, text: 'a message of thirty-two letters.' }));
  const figures = await timedChain(count, (next) => {
    child.once('message', (echoed) => (assert.equal(echoed[length - 1].id, length - 1), next())).send(records);
  });
  child.disconnect();
  return figures;
}

// The worker answers each `batch` of numbers with their sum.
async function withAddingWorker(batch, measure) {
  const worker = new Worker(`
    const { parentPort } = require('node:worker_threads');
    let [sum, seen] = [0, 0];
    parentPort.on('message', (number) => {
      sum += number;
      if (++seen === ${batch}) parentPort.postMessage(sum), ([sum, seen] = [0, 0]);
    });
    parentPort.postMessage('ready');`, { eval: true });
  await once(worker, 'message');
  const figures = await measure(worker);
  await worker.terminate();
  return figures;
}

function cachedFile(length) {
  const file = path.join(folder, 'cached');
  const content = Buffer.alloc(length, Uint8Array.from(Array(251).keys()));
  fs.writeFileSync(file, content);
  return [file, content];
}

function setAndClear(count, batch, delay) {
  return timed(count, batch, () => {
    const timers = new Array(batch);
    for (let index = 0; index < batch; index++) timers[index] = setTimeout(assert.fail, delay(index));
    for (const timer of timers) clearTimeout(timer);
    return nextTurn();
  });
}

// Counts the live heap, which flatters Node: the others are charged their resident memory.
function bytesEach(count, make) {
  const held = new Array(count).fill(null);
  const used = () => (gc(), process.memoryUsage().heapUsed);
  const before = used();
  for (let index = 0; index < count; index++) held[index] = make(index);
  return { bytes: (used() - before) / held.length };
}

const workloads = {
  spawn(count, batch) {
    const task = async (number) => (await undefined, number);
    return timed(count, batch, async () => {
      const tasks = [];
      for (let number = 0; number < batch; number++) tasks.push(task(number));
      let sum = 0;
      for (const each of tasks) sum += await each;
      assert.equal(sum, sumBelow(batch));
    });
  },

  turn: (count) => timedChain(count, setImmediate),

  'next-tick': (count, batch) => addUp(count, batch, process.nextTick),

  microtask: (count, batch) => addUp(count, batch, (add, number) => queueMicrotask(() => add(number))),

  immediate: (count, batch) => addUp(count, batch, setImmediate),

  emit(count, batch) {
    let sum = 0;
    const emitter = new EventEmitter().on('number', (number) => { sum += number; });
    return timed(count, batch, () => {
      sum = 0;
      for (let number = 0; number < batch; number++) emitter.emit('number', number);
      assert.equal(sum, sumBelow(batch));
    });
  },

  'promise-all'(count, batch) {
    const call = async (_, number) => await Promise.resolve(number);
    const slots = new Array(batch).fill();
    return timed(count, batch, async () => {
      assert.equal((await Promise.all(slots.map(call))).reduce((sum, number) => sum + number), sumBelow(batch));
    });
  },

  'fork-small': (count) => forkRoundTrips(count, 1),

  'fork-large': (count) => forkRoundTrips(count, 20_000),

  'worker-round-trip': (count) => withAddingWorker(1, (worker) => timedChain(count, (next) => {
    worker.once('message', (sum) => (assert.equal(sum, 1), next())).postMessage(1);
  })),

  'worker-stream': (count, batch) => withAddingWorker(batch, (worker) => timed(count, batch, async () => {
    for (let number = 0; number < batch; number++) worker.postMessage(number);
    assert.equal((await once(worker, 'message'))[0], sumBelow(batch));
  })),

  async signal(count) {
    const keepAlive = setInterval(assert.fail, longDelay(0));
    let onSignal;
    process.removeAllListeners('SIGUSR2').on('SIGUSR2', () => onSignal());
    const figures = await timedChain(count, (next) => ((onSignal = next), process.kill(process.pid, 'SIGUSR2')));
    clearInterval(keepAlive);
    return figures;
  },

  promise: (count, batch) => timed(count, batch, async () => {
    const increase = (number) => number + 1;
    let link = Promise.resolve(0);
    for (let index = 0; index < batch; index++) link = link.then(increase);
    assert.equal(await link, batch);
  }),

  'timeout-clear': (count, batch) => setAndClear(count, batch, longDelay),

  'timeout-distinct': (count, batch) => setAndClear(count, batch, (index) => longDelay(0) + index),

  'timeout-fire': (count, batch) => timed(count, batch, () => new Promise((resolve) => {
    let fired = 0;
    const fire = () => { if (++fired === batch) resolve(); };
    for (let index = 0; index < batch; index++) setTimeout(fire, 1 + (index % 50));
  })),

  async lateness(count) {
    const late = [];
    while (late.length < count) {
      const start = now();
      await new Promise((resolve) => setTimeout(resolve, 1));
      late.push(now() - start - 1e6);
    }
    late.sort((a, b) => a - b);
    const at = (share) => late[Math.ceil(count * share) - 1];
    return { p50: at(0.5), p99: at(0.99), 'p99.9': at(0.999) };
  },

  'file-read'(count) {
    const [file, expected] = cachedFile(4096);
    return timedChain(count, (next) => fs.readFile(file, (error, content) => {
      assert(!error && content.equals(expected));
      next();
    }));
  },

  'file-stream'(count, batch) {
    const [file] = cachedFile(batch * CHUNK);
    const buffer = Buffer.alloc(CHUNK);
    return timed(count, batch, () => new Promise((resolve) => fs.open(file, (error, descriptor) => {
      assert.ifError(error);
      let position = 0;
      const onRead = (error, length) => {
        assert.ifError(error);
        if (length === 0) return assert.equal(position, batch * CHUNK), fs.close(descriptor, resolve);
        position += length;
        assert.equal(buffer[length - 1], (position - 1) % 251);
        fs.read(descriptor, buffer, 0, CHUNK, null, onRead);
      };
      fs.read(descriptor, buffer, 0, CHUNK, null, onRead);
    })));
  },

  'task-memory': (count) => bytesEach(count, () => {
    let wake;
    (async () => { await new Promise((resolve) => { wake = resolve; }); })();
    return wake;
  }),

  'timer-memory': (count) => bytesEach(count, (index) => setTimeout(assert.fail, longDelay(index)).unref()),
};

(async () => {
  if (name === 'turn' || name.startsWith('file-')) net.createServer().listen(0, '127.0.0.1').unref();
  // The compiler gets a fifth of the work to warm up on.
  const warmUp = Math.ceil(count / 5);
  await workloads[name](warmUp, Math.min(warmUp, Number(batch)));
  console.log(JSON.stringify(await workloads[name](Number(count), Number(batch))));
})();
