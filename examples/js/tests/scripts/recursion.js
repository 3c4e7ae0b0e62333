const depth = n => (n ? depth(n - 1) + 1 : 0);
console.log(depth(9000));
try {
  depth(Infinity);
} catch (error) {
  console.log(String(error));
}
