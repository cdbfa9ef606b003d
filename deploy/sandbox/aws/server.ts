import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { HOUR } from '../../../model/duration.js';
import { ACTIONS, Fault, type Form } from './actions.js';
import { Eks, route } from './eks.js';
import { Group, type GroupOptions } from './group.js';

export interface Call {
  form: Form;
  accessKey: string;
  region: string;
}

/** `lose` carries the call out and drops the connection. `hang` carries it out and never answers. A promise delays it. */
export type Mishap = Fault | 'lose' | 'hang' | Promise<unknown> | undefined;

const TICK = 150;

/** Stands in for EC2 Auto Scaling, STS and EKS on loopback, each in its own protocol. It checks no signature. */
export class Aws {
  readonly groups = new Map<string, Group>();
  readonly eks = new Eks();
  readonly calls: Call[] = [];
  /** Each is asked about every call. */
  readonly saboteurs = new Set<(call: Call) => Mishap>();
  /** How long assumed credentials last. */
  session = HOUR;
  private readonly expiries = new Map<string, number>();
  private readonly server = createServer((request, response) => void this.serve(request, response));
  private timer?: NodeJS.Timeout;

  get endpoint(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.timer = setInterval(() => this.groups.forEach((group) => group.tick()), TICK);
  }

  stop(): void {
    clearInterval(this.timer);
    this.server.close().closeAllConnections();
  }

  addGroup(name: string, options: GroupOptions = {}): Group {
    const group = new Group(name, options);
    this.groups.set(name, group);
    return group;
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const sent = await text(request).catch(() => '');
    const rest = route(request.method ?? '', request.url ?? '', sent);
    const form = rest ?? Object.fromEntries(new URLSearchParams(sent));
    const [, accessKey = '', region = ''] =
      /Credential=([^/]+)\/\d+\/([^/]+)/.exec(request.headers.authorization ?? '') ?? [];
    const call = { form, accessKey, region };
    this.calls.push(call);
    const mishap = [...this.saboteurs].map((saboteur) => saboteur(call)).find(Boolean);
    response.setHeader('content-type', rest ? 'application/json' : 'text/xml');
    try {
      if (mishap instanceof Fault) throw mishap;
      if (mishap instanceof Promise) await mishap;
      const action = form.Action ?? '';
      const body = rest
        ? JSON.stringify(this.eks.carryOut(form))
        : xml({ [`${action}Response`]: { [`${action}Result`]: this.carryOut(action, call) } });
      if (mishap === 'lose') request.socket.destroy();
      else if (mishap !== 'hang') response.end(body);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const { status, code, message } = error;
      if (rest) response.writeHead(status, { 'x-amzn-errortype': code }).end(JSON.stringify({ message }));
      else
        response
          .writeHead(status)
          .end(xml({ ErrorResponse: { Error: { Type: 'Sender', Code: code, Message: message } } }));
    }
  }

  private carryOut(action: string, { form, accessKey }: Call): object {
    if ((this.expiries.get(accessKey) ?? Infinity) < Date.now())
      throw new Fault('ExpiredToken', 'The security token included in the request is expired', 403);
    if (action === 'AssumeRole') {
      const [AccessKeyId, expiry] = [`assumed-${this.expiries.size}`, Date.now() + this.session];
      this.expiries.set(AccessKeyId, expiry);
      const Expiration = new Date(expiry).toISOString();
      return { Credentials: { AccessKeyId, SecretAccessKey: 'sandbox', SessionToken: 'sandbox', Expiration } };
    }
    const handler = ACTIONS[action];
    if (!handler) throw new Fault('InvalidAction', `The stand-in does not know ${action}.`);
    return handler(form, this.groups);
  }
}

function xml(value: unknown): string {
  if (Array.isArray(value)) return value.map((member: unknown) => xml({ member })).join('');
  if (typeof value !== 'object' || value === null)
    return String(value).replace(/[<>&]/g, (char) => `&#${char.charCodeAt(0)};`);
  return Object.entries(value)
    .map(([name, inner]) => (inner === undefined ? '' : `<${name}>${xml(inner)}</${name}>`))
    .join('');
}
