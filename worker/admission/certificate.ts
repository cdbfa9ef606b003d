/** The webhook's certificate signs itself, and the registration names it as the one to trust. */
import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { HOUR, MINUTE } from '../../model/duration.js';

const LIFETIME = 365 * 24 * HOUR;
/** For an API server whose clock is behind ours. */
const BACKDATED = HOUR;
/** How long the certificates before a new one stay trusted, for the replicas that have yet to take it up. */
const OVERLAP = 10 * MINUTE;
const MAX_TRUSTED = 4;
const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** Both are PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Certificate extends KeyPair {
  notBefore: number;
  notAfter: number;
}

export async function issue(host: string, now: number): Promise<KeyPair> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    // Where trusted certificates share a name, OpenSSL tries only one of them.
    name: `CN=rollkeeper-webhook-${now}`,
    keys,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(now - BACKDATED),
    notAfter: new Date(now + LIFETIME),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}

/** Nothing comes back for a pair that the API server would not take from this host now. */
export function usable({ cert, key }: KeyPair, host: string, now: number): Certificate | undefined {
  try {
    const parsed = new X509Certificate(cert);
    const [notBefore, notAfter] = [Date.parse(parsed.validFrom), Date.parse(parsed.validTo)];
    const isForHost = isIP(host) ? parsed.checkIP(host) : parsed.checkHost(host, { subject: 'never' });
    const isWhole = parsed.checkPrivateKey(createPrivateKey(key)) && parsed.verify(parsed.publicKey);
    if (!isForHost || !isWhole || now < notBefore || now >= notAfter) return undefined;
    return { cert: parsed.toString(), key, notBefore, notAfter };
  } catch {
    return undefined;
  }
}

export function isDue({ notBefore, notAfter }: Certificate, now: number): boolean {
  return notAfter - now < (notAfter - notBefore) / 3;
}

/** What the API server should trust. The earlier ones go in the end, so deleting the Secret revokes a leaked key. */
export function toTrust(current: Certificate, trusted: string[], now: number): string[] {
  const isNew = now < current.notBefore + BACKDATED + OVERLAP;
  return [...new Set([current.cert, ...(isNew ? trusted : [])])].slice(0, MAX_TRUSTED);
}

/** Leaves out whatever is not a certificate. */
export function certificatesIn(bundle: string): string[] {
  return (bundle.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []).flatMap((pem) => {
    try {
      return new X509Certificate(pem).toString();
    } catch {
      return [];
    }
  });
}
