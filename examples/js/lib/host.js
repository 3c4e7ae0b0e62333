// The calls of host.rs. The script does not see them.

export const { host } = globalThis;
delete globalThis.host;

export const isBrowser = host.profile === 'Browser';
