// The calls of host.rs. The script does not see them.

export const { host } = globalThis;
delete globalThis.host;

export const isBrowser = host.profile === 'Browser';

const loaded = new Set();

/**
 * Node loads a part of its library at the first use, and that takes over a millisecond. A timeout of zero that was
 * set before is due afterwards, and the order that people know from many snippets rests on that.
 */
export function takeTimeToLoad(part) {
  if (!isBrowser && !loaded.has(part)) for (const end = host.now() + 1; host.now() < end;);
  loaded.add(part);
}
