const fs = require('fs');
const path = require('node:path');

// Ünïcödé, cut into chunks of three bytes.
const sample = { start: 60, end: 80, highWaterMark: 3, encoding: 'utf8' };
const events = stream => new Promise(resolve => {
  for (const name of ['ready', 'data', 'end']) stream.on(name, (...values) => console.log(name, ...values));
  stream.on('error', error => console.log('error', error.code)).on('close', resolve);
});

async function main() {
  await events(fs.createReadStream(__filename, sample));
  await events(fs.createReadStream('/no/such/file'));
  const stream = fs.createReadStream(__filename, { end: 4 });
  await events(stream.on('data', () => stream.destroy()));
  for await (const chunk of fs.createReadStream(__filename, { end: 7, highWaterMark: 4 })) console.log(`${chunk}`);
  console.log((await fs.promises.readFile(__filename, 'utf8')) === fs.readFileSync(__filename).toString());
  await require('fs/promises').readFile('/no/such/file').catch(error => console.log(error.message, { ...error }));
  await fs.promises.readFile(__dirname).catch(error => console.log(error.message));
  const read = new Promise(resolve => fs.readFile(__filename, () => resolve(console.log('read'))));
  setImmediate(() => setImmediate(() => console.log('two immediates go first')));
  await read;
}

fs.readFile(path.join(__dirname, path.basename(__filename)), (error, content) => {
  console.log(error, content.subarray(0, 5), content);
  setTimeout(() => main(console.log('timeout')));
  setImmediate(() => console.log('immediate'));
  Promise.resolve().then(() => console.log('promise'));
  process.nextTick(() => console.log('tick'));
});
