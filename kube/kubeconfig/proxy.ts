import { BlockList, isIP } from 'node:net';
import { PlainError } from '../../model/errors.js';
import { commaList } from '../../model/text.js';

const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

/** The proxy that kubectl would take. The libraries for this know no address ranges, which is how clusters are named. */
export function proxyFor(server: URL, configured: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (configured) return parseProxy(configured, "the kubeconfig's proxy-url");
  const read = (name: string): string | undefined => [env[name], env[name.toLowerCase()]].find(Boolean);
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = read(variable);
  const exceptions = [...NEVER_PROXIED, ...commaList(read('NO_PROXY')?.toLowerCase())];
  if (!proxy || server.hostname === 'localhost' || exceptions.some((entry) => covers(entry, server))) return undefined;
  return parseProxy(proxy, variable);
}

export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

function parseProxy(text: string, origin: string): URL {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  // The text may hold a password.
  if (!url || !/^(https?|socks(4a?|5h?)?):$/.test(url.protocol))
    throw new PlainError(`${origin} is not an http, https or socks5 URL`);
  // Go lets the proxy look the server's name up.
  if (url.protocol === 'socks5:') url.protocol = 'socks5h:';
  return url;
}

/** `example.com` covers itself and all below it, and `.example.com` only what is below. */
function covers(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, port] = /^(?:\[(.*)\]|([^:]*)):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  const [host, range] = [hostOf(server), bracketed ?? plain ?? entry];
  if (isIP(host)) return isWithin(host, range);
  const domain = range.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isWithin(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const [, network = '', bits = width] = /^([^/]*)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
