import { EventEmitter, once } from 'node:events';
import { readFile } from 'node:fs/promises';

const emitter = new EventEmitter();
setImmediate(() => emitter.emit('read', import.meta.filename));
const [path] = await once(emitter, 'read');
console.log((await readFile(path, 'utf8')).slice(0, 6));
