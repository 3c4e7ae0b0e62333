// A page traces each await, and must leave all of these as they are. await this
const named = { await: 1, value: { await() { return 'method'; } } };
const tag = parts => parts.raw[0];
class Box {
  static #held = 'private';
  static async open() { return await Box.#held; }
}

(async () => {
  let count = 1;
  console.log('await a', "await b", `await c ${await `${await 'nested'} }`} await d`, /await e['"`/]/.source);
  if (count) /await f/.test('await f') && console.log(await count++ / 2, await -count, await 1.5e+1 + 1, 4 / await 2);
  console.log(await await typeof await null, await named?.value.await(), named.await, await named['await'] ? 'yes' : 'no');
  console.log(await new Promise(resolve => resolve('made'))
    .then(word => `${word} and chained`), await tag`await g`, await /* await h */ Box.open());
  console.log(await { then: resolve => resolve('thenable') }, await [1, 2].length, await (1, 2), await function () { return 3; }());
  console.log(await (async () => await 'inner')(), await class Sub extends Promise {}.resolve('subclass'));
  await count
  ++count
  for await (const item of [Promise.resolve(count)]) console.log(item);
  console.log(await Promise.reject('thrown').catch(String).finally(() => 0), ...await Promise.all([1, 2]));
})();
