class Point {
  x = 1;
  get y() { return 2; }
}
const cycle = { name: 'cycle' };
cycle.self = [cycle];
const range = length => Array.from({ length }, (_, index) => index);

console.log();
console.log(1, -0, 2n, 'text', null, undefined, Symbol('s'), [], {}, [[]], ['it\'s', 'a\nb'], '\ud800');
console.log('%s is %d, %i%% %j %O %c!', 'it', '4.5', 9.9, { a: 1 }, [1], 'color: red', 'more', '%s');
console.log('%s %s %s %s %d', { a: { b: 1 } }, null, [1, [2]], { toString: () => 'own' });
console.log({ a: { b: { c: { d: 1 }, e: [1] } }, 'not-a-name': 1, [Symbol('key')]: 2, get g() { return 1; } });
console.log(new Point(), Point, class extends Point {}, () => {}, async function named() {}, cycle, Object.create(null));
console.log(new Map([['a', { b: 1 }]]), new Set([1, 2]), new WeakMap(), new Date(0), /a/g, new Number(3));
console.log(Promise.resolve({ a: 1 }), new Promise(() => {}), [1, , , 4], Array(5), new Uint8Array(3));
console.log(range(6), range(7), range(30), range(120), range(26).map(number => 'word'.repeat(number % 3 + 1)));
console.log(range(8).map(id => ({ id, status: 'fulfilled' })), { long: 'x'.repeat(60), other: 'y'.repeat(9) });
console.log({ text: 'a line of some length\n'.repeat(5) }, (function* () {})());
for (let length = 60; length < 70; length++) console.log({ a: 'x'.repeat(length) }, ['x'.repeat(length), 1]);
console.group('group');
console.count();
console.count();
console.groupEnd();
process.stdout.write('written\n');
