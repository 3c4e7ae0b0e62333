setImmediate(() => console.log('never'));
Promise.reject('no handler');
console.log('script ends');
