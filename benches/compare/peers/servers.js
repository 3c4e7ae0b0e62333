// Node's side of benches/compare/servers: node servers.js serve echo|idle|hello
'use strict';
const http = require('node:http');
const net = require('node:net');

function hello(request, response) {
  response.end('Hello, World!');
}

function echo(socket) {
  socket.on('data', (bytes) => socket.write(bytes));
  socket.on('error', () => socket.destroy());
}

const server = process.argv[3] === 'hello' ? http.createServer(hello) : net.createServer({ noDelay: true }, echo);
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => console.log(String(server.address().port)));
