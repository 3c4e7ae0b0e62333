// A server for the example clients. With a certificate and a key, it speaks HTTP/2 over TLS.
const [cert, key] = process.argv.slice(2).map(path => require("fs").readFileSync(path));

async function answer(request, response) {
  let body = "";
  for await (const chunk of request.setEncoding("utf8")) body += chunk;
  if (request.url === "/moved") {
    response.writeHead(307, { location: "/describe" }).end();
  } else if (request.url === "/describe") {
    response.write(`HTTP/${request.httpVersion} ${request.method}`);
    response.end(` ${request.headers["x-name"]} ${body}`);
  } else if (request.url === "/large") {
    response.end("0123456789".repeat(300_000));
  } else {
    response.writeHead(404).end();
  }
}

const server = cert ? require("http2").createSecureServer({ cert, key }, answer) : require("http").createServer(answer);
server.listen(0, "127.0.0.1", () => {
  console.log(`listening on ${cert ? "https" : "http"}://127.0.0.1:${server.address().port}`);
});
