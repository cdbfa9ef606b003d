import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './process.js';

/** A new CA, and a certificate from it that serves a client as well as a server of this name. All are PEM. */
export async function issue(name = 'DNS:temporal.test') {
  const cwd = mkdtempSync(join(tmpdir(), 'rollkeeper-test-'));
  writeFileSync(join(cwd, 'config'), '[req]\ndistinguished_name = name\n[name]\n');
  const make = async (name, rest) => {
    const command = `openssl req -config config -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256
      -subj /CN=${name} -keyout ${name}.key -out ${name}.crt ${rest}`;
    const { code, stderr } = await run(command.split(/\s+/), { cwd });
    if (code !== 0) throw new Error(stderr);
  };
  await make('ca', '-addext basicConstraints=critical,CA:TRUE');
  await make('leaf', `-CA ca.crt -CAkey ca.key -addext subjectAltName=${name}`);
  const [ca, cert, key] = ['ca.crt', 'leaf.crt', 'leaf.key'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  rmSync(cwd, { recursive: true });
  return { ca, cert, key };
}
