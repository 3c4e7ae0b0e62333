const fs = require('fs');

const attempts = [
  () => process.stdout.write(1),
  () => process.exit('one'),
  () => fs.readFile(__filename, 'utf9', () => console.log('never')),
  () => setTimeout(() => console.log('never'), 1n),
];
for (const attempt of attempts) {
  try {
    attempt();
  } catch (error) {
    console.log(error.name, error.code);
  }
}

fs.readFile(__filename, { signal: AbortSignal.abort() }, error => console.log('before', error.name));
const controller = new AbortController();
process.on('uncaughtExceptionMonitor', (error, origin) => console.log(error.name, origin));
fs.promises.readFile(__filename, { signal: controller.signal }).then(() => console.log('never'));
controller.abort();
