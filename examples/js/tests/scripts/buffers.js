const bytes = Buffer.from('één twee één');
console.log(bytes.indexOf('twee'), bytes.lastIndexOf('één'), bytes.indexOf('n', -2), bytes.indexOf(32), bytes.includes('drie'));
bytes.slice(6, 10).fill('ab');
console.log(bytes.toString(), Buffer.alloc(3, 1), Buffer.alloc(2));
