// `serve CERTIFICATE KEY` is Node's twin of the handler in beside_node.rs, and prints its three ports.
// `ask KIND ORIGIN` prints what one of Node's clients gets from a server.
const http = require('node:http');
const http2 = require('node:http2');
const { once } = require('node:events');

async function handle(request, response) {
  const [, route, argument] = request.url.split(/[/?]/);
  if (route === 'status') {
    response.statusCode = Number(argument);
    response.end('content');
  } else if (route === 'large') {
    response.setHeader('set-cookie', ['a=1', 'b=2']);
    response.end('0123456789'.repeat(100000));
  } else if (route === 'stream' || route === 'cut') {
    response.write('first ');
    setTimeout(() => (route === 'cut' ? response.destroy(new Error('planted')) : response.end('second')), 20);
  } else {
    let length = 0;
    for await (const chunk of request) length += chunk.length;
    const { host, cookie = '', ':authority': authority = host ?? '' } = request.headers;
    const own = Object.keys(request.headers).filter((name) => name.startsWith('x-')).length;
    response.end([request.method, request.url, authority.split(':')[0], cookie, own, length].join('|'));
  }
}

async function serve(cert, key) {
  const servers = [
    http.createServer(handle),
    http2.createServer({ maxHeaderListPairs: 1000 }, handle),
    http2.createSecureServer({ cert, key, allowHTTP1: true, maxHeaderListPairs: 1000 }, handle),
  ];
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  console.log(servers.map((server) => server.address().port).join(' '));
  process.stdin.on('end', process.exit).resume();
}

async function summary(status, cookies, body) {
  let text = '';
  for await (const chunk of body ?? []) text += Buffer.from(chunk);
  return [status, cookies ?? [], text.length, text.slice(0, 100)];
}

const clients = {
  fetch: (origin) => async (method, path, headers, body) => {
    const response = await fetch(origin + path, { method, headers, body });
    return summary(response.status, response.headers.getSetCookie(), response.body);
  },
  http: (origin) => async (method, path, headers, body) => {
    const request = require(origin.split(':')[0]).request(origin + path, { method, headers });
    if (body) request.write(body);
    const [response] = await once(request.end(), 'response');
    return summary(response.statusCode, response.headers['set-cookie'], response);
  },
  http2: (origin) => {
    const session = http2.connect(origin);
    return async (method, path, headers, body) => {
      const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: !body });
      if (body) stream.end(body);
      const [head] = await once(stream, 'response');
      return summary(head[':status'], head['set-cookie'], stream);
    };
  },
};

async function ask(kind, origin) {
  const send = clients[kind](origin);
  const many = Object.fromEntries(Array.from({ length: 150 }, (_, index) => [`x-${index}`, 'v']));
  const requests = [
    ['GET', '/inspect?a=%20&b={c}', { cookie: ['theme=dark', 'session=42'] }],
    ['GET', '/inspect', many],
    ['POST', '/inspect', {}, 'x'.repeat(1500000)],
    ['DELETE', '/inspect', {}],
    ['HEAD', '/large', {}],
    ...['/large', '/stream', '/cut', '/status/204', '/status/304', '/status/404'].map((path) => ['GET', path, {}]),
  ];
  const results = await Promise.all(requests.map((request) => send(...request).catch(() => 'failed')));
  results.forEach((result, index) => console.log(requests[index].slice(0, 2).join(' '), JSON.stringify(result)));
  process.exit();
}

({ serve, ask })[process.argv[2]](...process.argv.slice(3));
