/**
 * npm's `prepare` script: it builds the package, also in the bare clone of a global install from git.
 *
 * npm installs the build's tools in such a clone by running itself, and hands `--global` on by mistake. The inner
 * npm therefore installs no tools, and puts a link to the clone in place of the folder that the outer one is filling.
 * Whatever was in that folder is lost. That is why package.json bundles one small dependency: npm unpacks a package
 * that has a bundle before it begins on the other dependencies.
 */
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join, sep } from 'node:path';
import { cwd, env } from 'node:process';

const here = realpathSync(cwd());
const resolved = (path) => (path && existsSync(path) ? realpathSync(path) : undefined);

if (!existsSync('node_modules/typescript'))
  execSync('npm ci --global=false --location=project --include=dev --ignore-scripts --no-audit', { stdio: 'inherit' });
execSync('npm run build', { stdio: 'inherit' });

// npm is about to delete a clone in its cache. A link to any other is the user's own, from `npm link`.
if (here.startsWith(`${resolved(env.npm_config_cache)}${sep}`)) {
  const installed = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), env.npm_package_name);
  if (resolved(installed) === here) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}
