// The reading part of the module `fs`.

import { Buffer, decodableLength } from './buffer.js';
import { checkCallback, forget, remember, rememberOnce } from './callbacks.js';
import { print } from './console.js';
import { abortError, invalidType, partial, withCode } from './errors.js';
import { EventEmitter, watchListeners } from './events.js';
import { host, takeTimeToLoad } from './host.js';
import { namedLater, traced } from './trace.js';

const ERRORS = {
  NotFound: [-2, 'ENOENT', 'no such file or directory'],
  PermissionDenied: [-13, 'EACCES', 'permission denied'],
  NotADirectory: [-20, 'ENOTDIR', 'not a directory'],
  IsADirectory: [-21, 'EISDIR', 'illegal operation on a directory'],
};

function optionsOf(given) {
  const options = typeof given === 'string' ? { encoding: given } : given ?? {};
  if (!options.encoding || Buffer.isEncoding(options.encoding)) return options;
  throw withCode(new TypeError(`The argument 'encoding' is invalid encoding. Received '${options.encoding}'`), 'ERR_INVALID_ARG_VALUE');
}

function checkPath(path) {
  if (typeof path !== 'string') throw invalidType('path', 'string', path);
}

function errorOf({ kind, reason }, path) {
  const [errno, code, text] = ERRORS[kind] ?? [-4094, 'UNKNOWN', reason];
  // A directory can be opened.
  const call = code === 'EISDIR' ? { syscall: 'read' } : { syscall: 'open', path };
  const error = new Error(`${code}: ${text}, ${call.syscall}${call.path === undefined ? '' : ` '${path}'`}`);
  return Object.assign(error, { errno, code }, call);
}

function contentOf({ bytes }, { encoding }) {
  const buffer = new Buffer(bytes.buffer);
  return encoding ? buffer.toString(encoding) : buffer;
}

/**
 * The loop reads a file in one job. Node 20 takes a poll phase each to open, measure, read and close it,
 * and scripts show that: three immediates in a chain finish first. So the result waits three more polls.
 */
function readFile(path, ...rest) {
  const [callback, options] = [rest.pop(), optionsOf(rest[0])];
  checkCallback(callback, 'cb');
  checkPath(path);
  const { signal } = options;
  if (signal?.aborted) return callback(abortError(signal));
  const named = namedLater();
  const deliver = (result, [step, ...later]) => {
    if (step) host.nextPoll(rememberOnce(named(step, () => deliver(result, later))));
    else if (signal?.aborted) callback(abortError(signal));
    else callback(null, contentOf(result, options));
  };
  const onRead = result =>
    (result.bytes ? deliver(result, ['readFile: stat', 'readFile: read', 'readFile']) : callback(errorOf(result, path)));
  traced('readFile: open', () => host.readFile(rememberOnce(onRead), path));
}

function readFileSync(path, options) {
  if (path !== 0) checkPath(path);
  const result = path === 0 ? host.readStandardInput() : host.readFileSync(path);
  if (!result.bytes) throw errorOf(result, path);
  return contentOf(result, optionsOf(options));
}

function writeSync(stream, text) {
  if (stream !== 1 && stream !== 2) throw withCode(new Error('EBADF: bad file descriptor, write'), 'EBADF');
  print(stream, text);
  return Buffer.byteLength(text);
}

class ReadStream extends EventEmitter {
  bytesRead = 0;
  destroyed = false;
  #handle;
  #encoding;
  /** The start of a character that the next chunk completes. */
  #undecoded = Buffer.alloc(0);
  #isFlowing = false;
  #isPaused = false;
  #failure;

  constructor(path, { encoding, start = 0, end = Infinity, highWaterMark = 65536 }) {
    super();
    checkPath(path);
    if (!(start >= 0 && end >= start && highWaterMark >= 1 && highWaterMark < 2 ** 31)) {
      throw withCode(new RangeError('"start", "end" or "highWaterMark" is out of range'), 'ERR_OUT_OF_RANGE');
    }
    [this.path, this.#encoding] = [path, encoding];
    const listeners = {
      open: remember(() => (takeTimeToLoad('streams'), this.emit('open'), this.emit('ready'))),
      data: remember(({ bytes }) => this.#take(new Buffer(bytes.buffer))),
      end: remember(() => (this.#decode(this.#undecoded.length), this.emit('end'))),
      error: remember(result => this.emit('error', errorOf(result, path))),
      close: remember(() => {
        Object.values(listeners).forEach(forget);
        this.destroyed = true;
        if (this.#failure) this.emit('error', this.#failure);
        this.emit('close');
      }),
    };
    this.#handle = traced('ReadStream', () => host.openStream(path, { start, end, highWaterMark }, listeners));
    watchListeners(this, name => {
      if (name === 'readable') throw new Error("This runner does not provide a stream's 'readable' event.");
      if (name === 'data' && this.listenerCount(name)) this.#flow();
    });
    partial('ReadStream', this);
  }

  #flow() {
    if (!this.#isFlowing) traced('ReadStream data', this.#handle.flow);
    this.#isFlowing = true;
  }

  #take(chunk) {
    this.bytesRead += chunk.length;
    if (!this.#encoding) return this.emit('data', chunk);
    this.#undecoded = Buffer.concat([this.#undecoded, chunk]);
    this.#decode(decodableLength(this.#undecoded, this.#encoding));
  }

  #decode(length) {
    const text = this.#undecoded.toString(this.#encoding, 0, length);
    this.#undecoded = this.#undecoded.subarray(length);
    if (text) this.emit('data', text);
  }

  setEncoding(encoding) { return (this.#encoding = encoding, this); }
  isPaused() { return this.#isPaused; }
  pause() { return (this.#isPaused = true, this.#handle.pause(), this); }
  resume() { return (this.#isPaused = false, this.#flow(), this.#handle.resume(), this); }
  pipe(destination) { return (this.on('data', chunk => destination.write(chunk)), destination); }
  close() { this.destroy(); }

  destroy(error) {
    if (!this.destroyed) this.#failure = error;
    this.destroyed = true;
    this.#handle.destroy();
    return this;
  }

  async *[Symbol.asyncIterator]() {
    const chunks = [];
    let [failure, isClosed, wake] = [undefined, false, undefined];
    this.on('data', chunk => (chunks.push(chunk), this.pause(), wake?.()));
    this.on('error', error => (failure = error));
    this.on('close', () => (isClosed = true, wake?.()));
    try {
      while (chunks.length || !isClosed) {
        if (chunks.length) yield chunks.shift();
        else await new Promise(resolve => (wake = resolve, this.resume()));
      }
      if (failure) throw failure;
    } finally {
      this.destroy();
    }
  }
}

export const promises = partial('fs.promises', {
  readFile: (path, options) =>
    new Promise((resolve, reject) => readFile(path, options, (error, content) => (error ? reject(error) : resolve(content)))),
});

export const fs = partial('fs', {
  readFile,
  readFileSync,
  writeSync,
  createReadStream: (path, options) => new ReadStream(path, optionsOf(options)),
  promises,
});
