// The module `timers/promises`.

import { abortError } from './errors.js';
import * as timers from './timers.js';

function hold(handle, options) {
  return options?.ref === false ? handle.unref() : handle;
}

/** A promise for the callback of `start`. A signal costs it the microtasks that it costs in Node. */
function waitFor(start, clear, options) {
  const signal = options?.signal;
  if (signal?.aborted) return Promise.reject(abortError(signal));
  let cancel;
  const promise = new Promise((resolve, reject) => {
    const handle = hold(start(resolve), options);
    cancel = () => (clear(handle), reject(abortError(signal)));
  });
  if (!signal) return promise;
  signal.addEventListener('abort', cancel);
  return new Promise((resolve, reject) => {
    new Promise((...settle) => promise.then(...settle)).finally(() => signal.removeEventListener('abort', cancel)).then(resolve, reject);
  });
}

export function setTimeout(delay, value, options) {
  return waitFor(resolve => timers.startTimer('setTimeout', resolve, delay, [value]), timers.clearTimeout, options);
}

export function setImmediate(value, options) {
  return waitFor(resolve => timers.setImmediate(resolve, value), timers.clearImmediate, options);
}

/** Periods that pass while the consumer is busy are yielded later. */
export async function* setInterval(delay, value, options) {
  const signal = options?.signal;
  let [owed, wake] = [0, undefined];
  const interval = hold(timers.startTimer('setInterval', () => (owed++, wake?.()), delay), options);
  const cancel = () => (interval.close(), wake?.());
  signal?.addEventListener('abort', cancel);
  try {
    for (;; owed--) {
      if (!owed && !signal?.aborted) await new Promise(resolve => (wake = resolve));
      if (!owed) throw abortError(signal);
      yield value;
    }
  } finally {
    interval.close();
    signal?.removeEventListener('abort', cancel);
  }
}

export const scheduler = { wait: (delay, options) => setTimeout(delay, undefined, options), yield: () => setImmediate() };
