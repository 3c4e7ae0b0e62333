const path = require('path');
for (const sample of ['', '.', '/', 'a', 'a/', '/a', '/a/b.c.d/', '../../a/./b/..', '/../a//b', '.profile', 'a.']) {
  console.log([path.normalize(sample), path.dirname(sample), path.basename(sample), path.extname(sample)]);
  console.log([path.join(sample, 'x'), path.resolve('/r/s', sample), path.relative('/r/t', path.resolve('/r', sample))]);
  console.log(path.parse(sample));
}
console.log(path.basename(__filename, '.js'), path.dirname(__filename) === __dirname, require.main === module);
