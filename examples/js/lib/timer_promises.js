// The module `timers/promises`.

import * as timers from './timers.js';

function hold(handle, options) {
  return options?.ref === false ? handle.unref() : handle;
}

export function setTimeout(delay, value, options) {
  return new Promise(resolve => hold(timers.startTimer('setTimeout', resolve, delay, [value]), options));
}

export function setImmediate(value, options) {
  return new Promise(resolve => hold(timers.setImmediate(resolve, value), options));
}

/** Periods that pass while the consumer is busy are yielded later. */
export async function* setInterval(delay, value, options) {
  let [owed, wake] = [0, undefined];
  const interval = hold(timers.startTimer('setInterval', () => (owed++, wake?.()), delay), options);
  try {
    for (;; owed--) {
      if (!owed) await new Promise(resolve => (wake = resolve));
      yield value;
    }
  } finally {
    interval.close();
  }
}

export const scheduler = { wait: (delay, options) => setTimeout(delay, undefined, options), yield: () => setImmediate() };
