import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { proxyFor } from '../../kube/kubeconfig/proxy.js';
import { SEEDED } from '../support/model.js';

const isDirect = (server, NO_PROXY) => !proxyFor(new URL(server), undefined, { https_proxy: 'proxy.test', NO_PROXY });

test.each([
  ['https://api.corp.test', 'other.test, Corp.test', true],
  ['https://corp.test', 'corp.test', true],
  ['https://corp.test', '.corp.test', false],
  ['https://api.corp.test', '*.corp.test', true],
  ['https://megacorp.test', 'corp.test', false],
  ['https://corp.test', 'corp.test:443', true],
  ['https://corp.test:6443', 'corp.test:443', false],
  ['https://corp.test', '*', true],
  ['https://192.0.2.1', '2.1, 192.0.2.0/33, ::/0', false],
  ['https://192.0.2.1:6443', '192.0.2.1:6443', true],
  ['https://[2001:db8::1]', '2001:db8::/32', true],
  ['https://[2001:db8::1]', '[2001:db8::1]:443', true],
  ['https://localhost', '', true],
  ['https://[::1]', '', true],
  ['http://corp.test', '', true],
])('%s with NO_PROXY=%s goes direct: %s', (server, exceptions, expected) => {
  expect(isDirect(server, exceptions)).toBe(expected);
});

test('a range in NO_PROXY covers the addresses that share its leading bits', () => {
  const bitsOf = (ip) => ip.replace(/\d+\.?/g, (part) => parseInt(part).toString(2).padStart(8, '0'));
  const address = fc.ipV4().filter((ip) => !ip.startsWith('127.'));
  fc.assert(
    fc.property(address, address, fc.nat(32), (host, network, bits) => {
      const expected = bitsOf(host).slice(0, bits) === bitsOf(network).slice(0, bits);
      expect(isDirect(`https://${host}`, `${network}/${bits}`)).toBe(expected);
    }),
    SEEDED,
  );
});

test('a proxy that cannot be used is named without its password', () => {
  const env = { HTTPS_PROXY: 'ftp://ann:hunter2@proxy.test' };
  expect(() => proxyFor(new URL('https://corp.test'), undefined, env)).toThrow(/^HTTPS_PROXY is not an http[^@]*$/);
});
