// `console`, and the one function through which a script prints.

import { partial } from './errors.js';
import { host, takeTimeToLoad } from './host.js';
import { inspect } from './inspect.js';
import { tracePrint } from './trace.js';

/** Prints bytes as they are, and anything else as text. */
export function print(stream, chunk) {
  takeTimeToLoad('output');
  const isBytes = chunk instanceof Uint8Array;
  const text = isBytes ? host.decode(chunk) : String(chunk).toWellFormed();
  tracePrint(text);
  if (!(isBytes ? host.writeBytes(stream, chunk) : host.write(stream, text))) host.halt(1);
}

const asNumber = convert => value =>
  inspect(typeof value === 'bigint' ? value : typeof value === 'symbol' ? NaN : convert(value));

function asString(value) {
  if (typeof value === 'function' || typeof value === 'string') return String(value);
  const hasOwnText = typeof value?.toString === 'function' && !/\[native code\]/.test(value.toString);
  return hasOwnText ? String(value) : inspect(value, { depth: 0 });
}

const SPECIFIERS = {
  s: asString,
  d: asNumber(Number),
  i: asNumber(parseInt),
  f: asNumber(parseFloat),
  j: value => JSON.stringify(value),
  o: value => inspect(value, { depth: 4 }),
  O: value => inspect(value),
  c: () => '',
};

export function format(...values) {
  if (typeof values[0] === 'string' && values.length > 1) {
    const fill = (whole, letter) => (letter === '%' ? '%' : values.length ? SPECIFIERS[letter](values.shift()) : whole);
    const first = values.shift().replace(/%([sdifjoOc%])/g, fill);
    values.unshift(first);
  }
  return values.map(value => (typeof value === 'string' ? value : inspect(value))).join(' ');
}

let indent = '';
const counts = new Map();
const starts = new Map();

const printer = stream => (...values) => print(stream, `${indent}${format(...values).replaceAll('\n', `\n${indent}`)}\n`);
const [log, error] = [printer(1), printer(2)];

function timeLog(label = 'default', ...values) {
  if (!starts.has(label)) return error(`Warning: No such label '${label}'`);
  const ms = host.now() - starts.get(label);
  log('%s: %s', label, ms < 1000 ? `${Number(ms.toFixed(3))}ms` : `${(ms / 1000).toFixed(3)}s`, ...values);
}

export const console = partial('console', {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  dir: (value, options) => log(inspect(value, options)),
  assert: (condition, ...values) => void (condition || error(`Assertion failed${values.length ? `: ${format(...values)}` : ''}`)),
  count: (label = 'default') => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = 'default') => void counts.delete(label),
  group: (...values) => void (values.length && log(...values), indent += '  '),
  groupEnd: () => void (indent = indent.slice(2)),
  time: (label = 'default') => void starts.set(label, host.now()),
  timeLog,
  timeEnd: (label = 'default') => void (timeLog(label), starts.delete(label)),
});
