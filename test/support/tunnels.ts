import { once } from 'node:events';
import { createServer as createHttpServer, request as httpRequest } from 'node:http';
import { connect, createServer } from 'node:net';

/** Proxies on loopback. Whatever host they are asked for, they note it and lead to the one port. */
export async function startTunnels(port) {
  const asked = [];
  const sockets = new Set();
  const join = (socket, host, greeting) => {
    asked.push(host);
    const upstream = connect(port, '127.0.0.1');
    for (const end of [socket, upstream]) sockets.add(end.on('error', () => end.destroy()));
    socket.write(greeting);
    socket.pipe(upstream).pipe(socket);
  };
  const forward = (request, response) => {
    const { method, headers } = request;
    const { hostname, pathname: path } = new URL(request.url);
    asked.push(hostname);
    const upstream = httpRequest({ host: '127.0.0.1', port, method, path, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(upstream.on('error', () => response.writeHead(502).end()));
  };
  const http = createHttpServer(forward).on('connect', ({ url }, socket) => {
    // Like Squid at its defaults, it opens no tunnel for plain HTTP.
    if (url.endsWith(':80')) socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    else join(socket, url.split(':')[0], 'HTTP/1.1 200 OK\r\n\r\n');
  });
  const socks = createServer(async (socket) => {
    await once(socket, 'data');
    socket.write(Buffer.from([5, 0]));
    const [request] = await once(socket, 'data');
    const host = request[3] === 1 ? request.subarray(4, 8).join('.') : request.subarray(5, -2).toString();
    join(socket, host, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  });
  await Promise.all([http, socks].map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  return {
    asked,
    http: `127.0.0.1:${http.address().port}`,
    socks: `127.0.0.1:${socks.address().port}`,
    stop() {
      for (const socket of sockets) socket.destroy();
      for (const server of [http, socks]) server.close();
    },
  };
}
