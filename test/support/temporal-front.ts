import { once } from 'node:events';
import { connect, constants, createSecureServer, createServer } from 'node:http2';
import { freePort } from '../../worker/dev-server/daemon.js';

/**
 * Stands between workers and Temporal. With `tls`, its handshake admits only clients of that CA. `meddle` is asked
 * about every call, and may answer 'hold' to leave it unanswered, or any other text to refuse it with.
 */
export class TemporalFront {
  meddle = () => undefined;
  /** The gRPC status of a refusal: UNAUTHENTICATED. */
  status = 16;
  sessions = new Set();

  /** Nothing listens at its address until `open`. */
  static async create(sandbox, tls = undefined) {
    const front = new TemporalFront();
    front.port = await freePort();
    front.address = `127.0.0.1:${front.port}`;
    front.upstream = connect(`http://${sandbox.temporal.address}`);
    front.server = tls ? createSecureServer({ ...tls, requestCert: true, rejectUnauthorized: true }) : createServer();
    front.server.on('session', (session) => front.sessions.add(session.on('error', () => {})));
    front.server.on('stream', (stream, headers) => front.serve(stream, headers));
    return front;
  }

  open() {
    return once(this.server.listen(this.port, '127.0.0.1'), 'listening');
  }

  close() {
    this.server.close();
    this.hangUp();
  }

  /** From now on it has this certificate, and admits the clients of this CA alone. */
  rotate(tls) {
    this.server.setSecureContext(tls);
    this.hangUp();
  }

  hangUp() {
    for (const session of this.sessions) session.destroy();
    this.sessions.clear();
  }

  stop() {
    this.close();
    this.upstream.destroy();
  }

  serve(stream, headers) {
    stream.on('error', () => {});
    const mishap = this.meddle(headers);
    if (mishap === 'hold') return;
    if (mishap)
      return stream.respond(
        { 'content-type': 'application/grpc', 'grpc-status': this.status, 'grpc-message': mishap },
        { endStream: true },
      );
    const call = this.upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => {});
    let trailers = {};
    call.on('trailers', (sent) => (trailers = sent));
    call.on('response', (reply) => {
      if (stream.destroyed) return;
      stream.respond(reply, 'grpc-status' in reply ? { endStream: true } : { waitForTrailers: true });
      if (!('grpc-status' in reply)) call.pipe(stream);
    });
    stream
      .on('wantTrailers', () => stream.sendTrailers(trailers))
      .on('close', () => call.close(constants.NGHTTP2_CANCEL))
      .pipe(call);
  }
}
