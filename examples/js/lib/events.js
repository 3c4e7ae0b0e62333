// Node's EventEmitter.

import { checkCallback } from './callbacks.js';
import { withCode } from './errors.js';
import { inspect } from './inspect.js';

/** It is no class, and needs no construction, so that a script can inherit from it in the older ways too. */
export function EventEmitter() {}

/** By emitter and name. A list is replaced and never changed, so an `emit` that has begun keeps its listeners. */
const allLists = new WeakMap();

const listsOf = emitter => allLists.get(emitter) ?? allLists.set(emitter, new Map()).get(emitter);
const listOf = (emitter, name) => listsOf(emitter).get(name) ?? [];

function add(emitter, name, listener, { isOnce = false, isFirst = false }) {
  checkCallback(listener, 'listener');
  if (listsOf(emitter).has('newListener')) emitter.emit('newListener', name, listener);
  listsOf(emitter).set(name, listOf(emitter, name).toSpliced(isFirst ? 0 : Infinity, 0, { listener, isOnce }));
  return emitter;
}

function remove(emitter, name, entry) {
  const [lists, list] = [listsOf(emitter), listOf(emitter, name)];
  if (!list.includes(entry)) return emitter;
  if (list.length > 1) lists.set(name, list.filter(other => other !== entry)); else lists.delete(name);
  if (lists.has('removeListener')) emitter.emit('removeListener', name, entry.listener);
  return emitter;
}

Object.assign(EventEmitter, {
  EventEmitter,

  once(emitter, name) {
    return new Promise((resolve, reject) => {
      const onEvent = (...values) => (emitter.off('error', onError), resolve(values));
      const onError = error => (emitter.off(name, onEvent), reject(error));
      emitter.once(name, onEvent);
      if (name !== 'error') emitter.once('error', onError);
    });
  },
});

Object.assign(EventEmitter.prototype, {
  on(name, listener) { return add(this, name, listener, {}); },
  addListener(name, listener) { return add(this, name, listener, {}); },
  once(name, listener) { return add(this, name, listener, { isOnce: true }); },
  prependListener(name, listener) { return add(this, name, listener, { isFirst: true }); },
  prependOnceListener(name, listener) { return add(this, name, listener, { isOnce: true, isFirst: true }); },
  off(name, listener) { return remove(this, name, listOf(this, name).findLast(entry => entry.listener === listener)); },
  removeListener(name, listener) { return this.off(name, listener); },
  listeners(name) { return listOf(this, name).map(entry => entry.listener); },
  listenerCount(name) { return listOf(this, name).length; },
  eventNames() { return [...listsOf(this).keys()]; },
  setMaxListeners() { return this; },

  removeAllListeners(name) {
    if (name === undefined) listsOf(this).clear(); else listOf(this, name).toReversed().forEach(entry => remove(this, name, entry));
    return this;
  },

  emit(name, ...values) {
    const list = listOf(this, name);
    if (name === 'error' && !list.length) {
      if (values[0] instanceof Error) throw values[0];
      throw withCode(new Error(`Unhandled error. (${inspect(values[0])})`), 'ERR_UNHANDLED_ERROR');
    }
    for (const entry of list) {
      if (entry.isSpent) continue;
      if (entry.isOnce) {
        entry.isSpent = true;
        remove(this, name, entry);
      }
      entry.listener.apply(this, values);
    }
    return list.length > 0;
  },
});

/** Calls `onChange` with the event's name whenever `emitter` has gained or lost a listener. */
export function watchListeners(emitter, onChange) {
  const gains = ['on', 'addListener', 'once', 'prependListener', 'prependOnceListener'];
  for (const method of [...gains, 'off', 'removeAllListeners']) {
    const original = emitter[method];
    const value = (name, listener) => {
      original.call(emitter, name, listener);
      onChange(name);
      return emitter;
    };
    Object.defineProperty(emitter, method, { value, writable: true, configurable: true });
  }
}
