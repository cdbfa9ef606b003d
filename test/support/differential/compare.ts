/** Takes objects through edits, once with kubectl and once with Rollkeeper, each in a namespace of its own. */
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { changedFields } from '../../../model/apply/diff.js';
import { without } from '../../../model/apply/set.js';
import { folderOf } from '../files.js';
import { eventually } from '../process.js';
import { ManifestSet, yamlOf } from '../sets.js';
import { THING } from './edits.js';

/** The two sides share the cluster, so an object with no namespace carries its side in its name. */
const CLUSTER_WIDE = /^(Namespace|ClusterRole(Binding)?|(Storage|Priority|Ingress)Class|\w+WebhookConfiguration)$/;
const nameIn = (space, kind, name) => (CLUSTER_WIDE.test(kind) ? `${name}-of-${space.name}` : name);
const unsided = (space, text) => text.replace(new RegExp(`-of-${space.name}\\b`, 'g'), '');
const sided = (space, objects) =>
  objects.map((one) => ({ ...one, metadata: { ...one.metadata, name: nameIn(space, one.kind, one.metadata.name) } }));

/** Returns the names of the objects that it took. */
const kubectl =
  (...args) =>
  async (space, objects) => {
    const file = join(folderOf({ 'all.yaml': yamlOf(sided(space, objects)) }), 'all.yaml');
    const { stdout } = await space.world.tool('kubectl', ...args, '-n', space.name, '-o', 'name', '-f', file);
    return new Set(unsided(space, stdout).match(/(?<=\/).+/g));
  };

const helm = (serverSide) => async (space, objects) => {
  const chart = folderOf({
    'Chart.yaml': { apiVersion: 'v2', name: 'edits', version: '1.0.0' },
    'templates/all.yaml': yamlOf(sided(space, objects)),
  });
  const flags = ['-n', space.name, `--server-side=${serverSide}`];
  expect(await space.world.tool('helm', 'install', 'edits', chart, ...flags)).toMatchObject({ code: 0 });
};

async function preview(space, objects) {
  const results = await new ManifestSet(space).preview(sided(space, objects));
  return results.map((one) => ({ ...one, name: unsided(space, one.name) }));
}

/** One refused object stops a set, so those are found first and left out. */
async function rollkeeper(space, objects) {
  const planned = await preview(space, objects);
  const taken = new Set(planned.filter(({ result }) => result !== 'failed').map(({ name }) => name));
  const valid = objects.filter(({ metadata }) => taken.has(metadata.name));
  const applied = await new ManifestSet(space).apply(sided(space, valid));
  expect(applied.message).not.toMatch(/failed|skipped/);
  return Object.assign(taken, { planned: new Map(planned.map((one) => [one.name, one])) });
}

const clientSide = kubectl('apply');
const serverSide = kubectl('apply', '--server-side', '--force-conflicts');
const tryServerSide = kubectl('apply', '--server-side', '--dry-run=server');

/** Who makes the objects first: on kubectl's side, and on ours if that differs. */
export const ORIGINS = {
  rollkeeper: { make: clientSide, ours: rollkeeper },
  'kubectl apply': { make: clientSide },
  'kubectl apply --server-side': { make: serverSide, theirs: serverSide, isServerSide: true },
  'kubectl create': { make: kubectl('create'), leavesNoRecord: true },
  'Helm, client-side': { make: helm(false), leavesNoRecord: true },
  'Helm, server-side': { make: helm(true), isServerSide: true, leavesNoRecord: true },
};

/** What differs between any two objects, or only records who wrote one. */
const VOLATILE = /^(uid|resourceVersion|generation|creationTimestamp|managedFields|namespace|status)$|controller-uid$/;
const RECORDS =
  /last-applied-configuration$|^(autoapply\.io|meta\.helm\.sh|deployment\.kubernetes\.io)\/|template\.generation$/;
const HELM = /^metadata\.labels\.app\.kubernetes\.io\/managed-by$/;
const ALLOCATED = /^(clusterIPs?|nodePort|healthCheckNodePort)$/;

/** The items of a list do not say their kind. */
function comparable(object) {
  const text = JSON.stringify(without(object, 'apiVersion', 'kind'), (key, value) => {
    if (VOLATILE.test(key) || RECORDS.test(key)) return undefined;
    return ALLOCATED.test(key) && String(value) !== 'None' ? 'allocated' : value;
  });
  return JSON.parse(text.replace(/kube-api-access-\w+/g, 'kube-api-access'));
}

async function read(space, objects) {
  const kinds = new Map(objects.map(({ kind, apiVersion }) => [kind, apiVersion]));
  const lists = await Promise.all([...kinds].map(([kind, apiVersion]) => space.get(apiVersion, kind)));
  const found = JSON.parse(unsided(space, JSON.stringify(lists.flatMap(({ items }) => items))));
  return new Map(found.map((one) => [one.metadata.name, comparable(one)]));
}

/** What somebody else does to an object between two applies. */
async function meddle(space, { before: { apiVersion, kind }, name, meanwhile }) {
  const headers = { 'content-type': 'application/strategic-merge-patch+json' };
  const request = { headers, query: { fieldManager: 'kubectl-edit' }, body: meanwhile };
  await space.request('PATCH', apiVersion, kind, nameIn(space, kind, name), request);
}

/** What the server makes of a manifest when there is no earlier object. */
async function asWritten(space, manifest) {
  const request = { body: manifest, query: { dryRun: 'All' } };
  return comparable(await space.request('POST', manifest.apiVersion, manifest.kind, undefined, request));
}

/**
 * Says, by title, what came out differently: as one of the `strays` if ours is what the manifest says and kubectl's
 * is not, and otherwise as one of the `faults`. It is also a fault if a dry run foretold anything else, or if a second
 * apply would change something. With `adopt`, the tool under test first applies the manifests as they are.
 */
export async function compare(world, origin, all, { adopt = false } = {}) {
  const { make, ours: makeOurs = make, theirs: reference = clientSide, isServerSide } = ORIGINS[origin];
  const named = all
    .filter(({ title }) => !(isServerSide && title.includes('repeated')))
    .map(({ before, after, ...rest }, n) => {
      const rename = (one) => ({ ...one, metadata: { ...one.metadata, name: `edit-${n}` } });
      return { ...rest, name: `edit-${n}`, before: rename(before), after: rename(after) };
    });
  const [theirs, ours, empty] = [await world.space(), await world.space(), await world.space()];
  if (named.some(({ before }) => before.kind === 'Thing')) {
    await ours.apply(THING);
    await eventually(async () => expect(await ours.get(`${THING.spec.group}/v1`, 'Thing')).toBeDefined());
  }
  // A server-side apply cannot make every object that the other ways can.
  const possible =
    isServerSide &&
    (await tryServerSide(
      empty,
      named.map((edit) => edit.before),
    ));
  const edits = named.filter(({ name }) => !possible || possible.has(name));
  const [before, after] = [edits.map((edit) => edit.before), edits.map((edit) => edit.after)];

  await Promise.all([make(theirs, before), makeOurs(ours, before)]);
  if (adopt) await Promise.all([reference(theirs, before), rollkeeper(ours, before)]);
  for (const edit of edits.filter(({ meanwhile }) => meanwhile))
    await Promise.all([meddle(theirs, edit), meddle(ours, edit)]);
  const was = await read(ours, before);
  const [theyTook, weTook] = await Promise.all([reference(theirs, after), rollkeeper(ours, after)]);
  const [expected, actual] = await Promise.all([read(theirs, after), read(ours, after)]);
  const again = await preview(
    ours,
    after.filter(({ metadata }) => weTook.has(metadata.name)),
  );

  const [faults, strays] = [[], []];
  for (const { title, name, after: manifest } of edits) {
    const fault = (text) => faults.push(`${title}: ${text}`);
    const { result, fields = [], message } = weTook.planned.get(name);
    if (!was.has(name)) fault('it could not be made');
    if (!weTook.has(name)) {
      if (theyTook.has(name)) fault(`refused: ${message}`);
      continue;
    }
    const live = actual.get(name);
    const differing = theyTook.has(name) ? changedFields(expected.get(name), live) : ['all that kubectl refused'];
    if (differing.length > 0) {
      const unwritten = changedFields(await asWritten(empty, manifest), live).filter((field) => !HELM.test(field));
      if (unwritten.length > 0) fault(`differs in ${differing}, and from the manifest in ${unwritten}`);
      else if (theyTook.has(name)) strays.push(title);
    }
    const changed = changedFields(was.get(name), live).sort();
    const foretold = fields.filter((field) => !RECORDS.test(field.replace('metadata.annotations.', ''))).sort();
    if (fields.length < 10 && String(changed) !== String(foretold))
      fault(`planned ${result} ${foretold}, and changed ${changed}`);
    const second = again.find((one) => one.name === name);
    if (second.result !== 'unchanged') fault(`then ${second.result} ${second.fields ?? second.message}`);
  }
  return { edits: edits.length, accepted: theyTook.size, faults, strays };
}
