// A browser's animation frames and idle callbacks.

import { checkCallback, forget, rememberOnce } from './callbacks.js';
import { host } from './host.js';
import { traced } from './trace.js';

function requestAndCancel(name, start) {
  const waiting = new Map();
  const request = (callback, options) => {
    checkCallback(callback);
    const id = rememberOnce(argument => {
      waiting.delete(id);
      callback(argument);
    });
    waiting.set(id, traced(name, () => start(id, options)));
    return id;
  };
  const cancel = id => {
    waiting.get(id)?.cancel();
    if (waiting.delete(id)) forget(id);
  };
  return [request, cancel];
}

export const [requestAnimationFrame, cancelAnimationFrame] =
  requestAndCancel('requestAnimationFrame', id => host.requestFrame(id));

export const [requestIdleCallback, cancelIdleCallback] =
  requestAndCancel('requestIdleCallback', (id, options) => host.requestIdle(id, Number(options?.timeout) || Infinity));
