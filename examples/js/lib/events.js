// Node's EventEmitter.

import { checkCallback } from './callbacks.js';
import { withCode } from './errors.js';
import { inspect } from './inspect.js';

export class EventEmitter {
  /** A list is replaced and never changed, so an `emit` that has begun keeps its listeners. */
  #lists = new Map();

  static EventEmitter = EventEmitter;

  static once(emitter, name) {
    return new Promise((resolve, reject) => {
      const onEvent = (...values) => (emitter.off('error', onError), resolve(values));
      const onError = error => (emitter.off(name, onEvent), reject(error));
      emitter.once(name, onEvent);
      if (name !== 'error') emitter.once('error', onError);
    });
  }

  #list(name) {
    return this.#lists.get(name) ?? [];
  }

  #keep(name, test) {
    const list = this.#list(name).filter(test);
    if (list.length) this.#lists.set(name, list); else this.#lists.delete(name);
    return this;
  }

  #add(name, listener, { isOnce = false, isFirst = false }) {
    checkCallback(listener, 'listener');
    this.emit('newListener', name, listener);
    this.#lists.set(name, this.#list(name).toSpliced(isFirst ? 0 : Infinity, 0, { listener, isOnce }));
    return this;
  }

  on(name, listener) { return this.#add(name, listener, {}); }
  addListener(name, listener) { return this.#add(name, listener, {}); }
  once(name, listener) { return this.#add(name, listener, { isOnce: true }); }
  prependListener(name, listener) { return this.#add(name, listener, { isFirst: true }); }
  prependOnceListener(name, listener) { return this.#add(name, listener, { isOnce: true, isFirst: true }); }
  removeListener(name, listener) { return this.off(name, listener); }
  listeners(name) { return this.#list(name).map(entry => entry.listener); }
  listenerCount(name) { return this.#list(name).length; }
  eventNames() { return [...this.#lists.keys()]; }
  setMaxListeners() { return this; }

  off(name, listener) {
    const removed = this.#list(name).findLast(entry => entry.listener === listener);
    return this.#keep(name, entry => entry !== removed);
  }

  removeAllListeners(name) {
    if (name === undefined) this.#lists.clear(); else this.#lists.delete(name);
    return this;
  }

  emit(name, ...values) {
    const list = this.#list(name);
    if (name === 'error' && !list.length) {
      if (values[0] instanceof Error) throw values[0];
      throw withCode(new Error(`Unhandled error. (${inspect(values[0])})`), 'ERR_UNHANDLED_ERROR');
    }
    for (const entry of list) {
      if (entry.isSpent) continue;
      if (entry.isOnce) {
        entry.isSpent = true;
        this.#keep(name, other => other !== entry);
      }
      entry.listener.apply(this, values);
    }
    return list.length > 0;
  }
}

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
