// `serve DIRECTORY` starts Node's servers and prints their ports. `fetch DIRECTORY` makes the requests on standard
// input, saves each body, and prints each status.
const fs = require('fs'), http = require('http'), http2 = require('http2'), zlib = require('zlib');
const [mode, directory] = process.argv.slice(2);
const file = name => fs.readFileSync(`${directory}/${name}`);

function route(request, response) {
  const text = file('www/text');
  const encoded = (coding, body) => response.setHeader('content-encoding', coding).end(body);
  response.setHeader = (set => (...header) => (set(...header), response))(response.setHeader.bind(response));
  switch (request.url) {
    case '/echo': {
      const chunks = [];
      return request.on('data', chunk => chunks.push(chunk)).on('end', () => response.end(Buffer.concat(chunks)));
    }
    case '/length': return response.end(`${request.method} ${request.headers['content-length']}`);
    case '/gzip': return encoded('gzip', zlib.gzipSync(text));
    case '/deflate': return encoded('deflate', zlib.deflateSync(text));
    case '/br': return encoded('br', zlib.brotliCompressSync(text));
    case '/cookies': return response.setHeader('set-cookie', Array.from({ length: 120 }, (_, n) => `c${n}=1`)).end('ok');
    case '/hints':
      response.writeEarlyHints({ link: '</a.css>; rel=preload' });
      return response.end('ok');
    case '/trailers':
      response.write('body');
      response.addTrailers({ 'x-sum': '1' });
      return response.end();
    default: return response.end(request.url);
  }
}

async function serve() {
  const tls = { key: file('key.pem'), cert: file('cert.pem'), allowHTTP1: true };
  const servers = [http.createServer(route), http2.createSecureServer(tls, route)];
  await Promise.all(servers.map(server => new Promise(listening => server.listen(0, '127.0.0.1', listening))));
  console.log(servers.map(server => server.address().port).join(' '));
  process.stdin.on('end', process.exit).resume();
}

async function fetchAll() {
  for (const [index, { method, url, header, upload }] of JSON.parse(fs.readFileSync(0)).entries()) {
    try {
      const response = await fetch(url, { method, headers: [header], body: upload ? file(upload) : undefined });
      fs.writeFileSync(`${directory}/node-${index}`, Buffer.from(await response.arrayBuffer()));
      console.log(`${response.status}`);
    } catch {
      console.log('failed');
    }
  }
}

({ serve, fetch: fetchAll })[mode]();
