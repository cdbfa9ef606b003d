import { expect, test } from '@jest/globals';
import { useApplyWorld } from '../support/apply-rights.js';
import { compare, ORIGINS } from '../support/differential/compare.js';
import { EDITS } from '../support/differential/edits.js';

const world = useApplyWorld();

const ROUNDS = Object.keys(ORIGINS).flatMap((origin) =>
  (origin === 'rollkeeper' ? [false] : [false, true]).map((adopt) => ({ origin, adopt })),
);

/** Where kubectl's object is not what the manifest says, and ours is. docs/apply.md lists them. */
const KUBECTL_STRAYS = [
  'env repeated',
  'pull secret repeated',
  'Secret text key',
  'Service both protocols',
  'labels null',
];
const SERVER_SIDE_STRAYS = ['custom empty list', 'custom empty values'];

/** Edits that drop something. With no record of the last manifest, each tool leaves a different part of it behind. */
const NEED_ADOPTION = [
  ...['container name', 'port protocol', 'mount path', 'spread', 'pull secrets', 'custom entry', 'custom empty list'],
  ...['env null', 'data null', 'labels null', 'custom null', 'volume default'],
  ...['node selector', 'Service selector', 'policy selector', 'DaemonSet OnDelete'],
];

const notAmong = (titles) => (finding) => !titles.includes(finding.replace(/(, undone)?(: differs in .*)?$/, ''));

test.each(ROUNDS)(
  'every edit ends as with kubectl, on objects made by $origin (adopted first: $adopt)',
  async ({ origin, adopt }) => {
    const { edits, accepted, faults, strays } = await compare(world, origin, EDITS, { adopt });
    process.stderr.write(
      `${origin}, ${adopt}: ${edits} edits, kubectl took ${accepted} and strayed on ${strays.length}\n`,
    );
    const { leavesNoRecord, theirs } = ORIGINS[origin];
    const unadopted = leavesNoRecord && !adopt ? NEED_ADOPTION : [];
    const known = [...KUBECTL_STRAYS, ...(theirs ? SERVER_SIDE_STRAYS : []), ...unadopted];
    expect([faults.filter(notAmong(unadopted)), strays.filter(notAmong(known))]).toEqual([[], []]);
    expect(accepted).toBeGreaterThan(edits * 0.85);
  },
  900_000,
);
