const cleared = setTimeout(() => console.log('never'), 1);
clearTimeout(Number(cleared));
cleared.refresh();
clearImmediate(setImmediate(() => console.log('never')));
clearTimeout(undefined);
console.log(setTimeout(() => console.log('never'), 60000).unref().hasRef());

let runs = 0;
const again = setTimeout(function () {
  console.log('run', ++runs, this === again);
  if (runs < 3) return again.refresh();
  const interval = setInterval(word => {
    console.log(word, runs);
    if (--runs) return;
    clearInterval(interval);
    const immediate = setImmediate(() => console.log('has a ref:', immediate.hasRef())).unref().ref();
  }, 2, 'interval');
}, NaN);
try {
  setTimeout('code');
} catch (error) {
  console.log(error.code, error.message);
}
