/** Node refreshes, applies and Helm upgrades, one after another, for as long as the faults go on. */
import { expect } from 'expect';
import { configMap } from '../../deploy/sandbox/objects.js';
import { ignore } from '../../kube/errors.js';
import { HELMS, installRelease } from '../support/post-rendered.js';
import { eventually } from '../support/process.js';
import { ManifestSet } from '../support/sets.js';

const TIMEOUT = 300_000;

export function ending(rollout, faults) {
  const ended = async () => {
    const status = await rollout.status();
    expect(`${status.phase} ${status.message}`).toMatch(/^(Completed|Failed|Cancelled)/);
    return status;
  };
  return faults.outlast(ended, TIMEOUT).catch((error) => ({ reason: 'Unfinished', message: error.message }));
}

/** A request whose reply is lost may have been taken, so a user looks before asking again. */
export function askOnce(rollout, ask) {
  return eventually(
    () =>
      rollout
        .status()
        .catch((error) => (error.message.startsWith('There is no rollout') ? ask() : Promise.reject(error))),
    TIMEOUT,
  );
}

/** Refreshes two masters and a pool that were made for the purpose. */
export async function refreshOnce({ space, observer, faults }, number) {
  const cluster = { 'giantswarm.io/cluster': `${space.name}-${number}` };
  const add = (role, tags) =>
    space.sandbox.aws.addGroup(`${space.name}-${number}-${role}`, { tags: { ...cluster, ...tags }, size: 2 });
  const groups = [
    add('a', { 'giantswarm.io/control-plane': 'cp' }),
    add('b', { 'giantswarm.io/control-plane': 'cp' }),
    add('pool'),
  ];
  const filter = Object.entries(cluster)[0].join('=');
  const rollout = space.rollout(`refresh:default::tag:${filter}`);
  await askOnce(rollout, () => space.client.refreshNodes(`tag/${filter}`));
  const { reason, message } = await ending(rollout, faults);

  const counts = groups.map(({ refreshes }) => refreshes.length);
  const [first, second, pool] = groups.map(({ refreshes }) => refreshes[0]);
  if (counts.some((count) => count > 1)) observer.report('no double refresh', `the groups of ${filter} had ${counts}`);
  else if (reason !== 'Refreshed' || pool?.status !== 'Successful')
    observer.report('work resumes', `${filter}: ${message}`);
  else if (!(first.endedAt <= second.startedAt && second.endedAt <= pool.startedAt))
    observer.report('one group at a time', `the refreshes of ${filter} overlapped`);
}

/** Replaces three immutable ConfigMaps, which the first call creates. */
export async function applyOnce({ space, observer, faults, proxy }, number) {
  const objects = ['a', 'b', 'c'].map((name) => ({
    ...configMap(`frozen-${name}`, { v: `${number}` }),
    immutable: true,
  }));
  const deleted = [];
  const listener = ({ method, path, status, body }) =>
    method === 'DELETE' &&
    status < 300 &&
    path.includes('/frozen-') &&
    !`${path}${body}`.includes('dryRun') &&
    deleted.push(path);
  proxy.listeners.add(listener);
  const set = new ManifestSet(space);
  await eventually(() => set.start(objects, { force: true }), TIMEOUT);
  const { reason, message } = await ending(set.rollout, faults);
  proxy.listeners.delete(listener);

  const live = await eventually(() => Promise.all(objects.map((one) => set.live(one))));
  if (live.includes(undefined)) observer.report('no lost object', `after apply ${number}: ${message}`);
  else if (reason !== 'Applied' || live.some(({ data }) => data.v !== `${number}`))
    observer.report('work resumes', `apply ${number}: ${message}`);
  if (new Set(deleted).size < deleted.length)
    observer.report('nothing destructive twice', `apply ${number} deleted ${deleted}`);
}

/** Helm may fail for any fault, so only its successes are judged. Returns whether it got as far as its upgrades. */
export async function upgradeOnce({ world, observer }, number) {
  const annotations = { 'autoapply.io/health-timeout': '10m' };
  const release = await installRelease(world, { ...HELMS[number % 2], annotations }).catch(() => undefined);
  if (!release) return false;
  const { app, space } = release;
  for (const value of ['2', 'crash']) {
    const { code } = await release.upgrade(value, '--timeout=40s');
    const isRun = value !== 'crash' && app.values().every((read) => read === value);
    if (code === 0 && !isRun)
      observer.report('no early success', `Helm shipped ${value} in ${space.name}, where the pods had ${app.values()}`);
  }
  await eventually(() => space.delete('v1', 'Namespace', space.name).catch(ignore(404)));
  return true;
}
