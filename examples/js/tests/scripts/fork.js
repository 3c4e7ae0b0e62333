const { fork } = require('child_process');

if (process.send) {
  const role = process.argv[2];
  if (role === 'exits') process.send('last words'), process.exit(3);
  if (role === 'once') process.once('message', message => process.send(message));
  if (role === 'echoes' || role === 'is killed') process.on('message', message => process.send(message));
} else {
  const large = 'x'.repeat(1 << 20);
  const run = (role, messages, finish) => new Promise(resolve => {
    const [child, seen] = [fork(__filename, [role]), []];
    child.on('message', message => {
      if (seen.push(message === large ? 'large' : message) === messages.length) finish?.(child);
    });
    // Either may come first.
    const ends = ['exit', 'disconnect'].map(name => new Promise(resolve => child.on(name, (...values) => resolve(values))));
    Promise.all(ends).then(([exit]) => resolve(console.log(role, seen, exit, child.connected)));
    messages.forEach(message => child.send(message));
  });
  (async () => {
    await run('exits', []);
    await run('ignores its parent', []);
    await run('once', [1]);
    await run('echoes', [{ z: 1, a: [null] }, large, large, 'é'], child => child.disconnect());
    await run('is killed', [true], child => child.kill());
  })();
}
