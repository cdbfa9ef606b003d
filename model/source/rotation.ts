/** The Secrets Store CSI driver fetches secrets for each pod apart, so a rotation is a change within one pod's mount. */
import { compareText, groupBy } from '../collections.js';
import { MINUTE } from '../duration.js';
import type { History, Pin } from './history.js';
import { changedKeys, type Content } from './source.js';

/** A live pod that follows a SecretProviderClass. */
export interface Mount {
  uid: string;
  /** What it has mounted now. Absent until the driver has said. */
  versions?: Content;
  /** It mounts nothing, and follows the class by an annotation. */
  byName?: boolean;
}

/** Of one object in the store. The version of an absent object is ''. */
interface Rotation {
  key: string;
  from: string;
  to: string;
}

const NOTHING: Content = new Map();

/**
 * Moves a history on to the rotations that these mounts show. All pods on a version that was rotated away are stale
 * at once, though their nodes poll at different times. A new pod shows no rotation, whatever it starts with: a store
 * that issues each pod a secret of its own would otherwise have every replacement cause the next.
 */
export function recordMounts(history: History, mounts: readonly Mount[], now: number): History {
  const [seen, pinned] = [byPod(history.mounts ?? []), byPod(history.pins)];
  const rotations = mounts.flatMap(({ uid, versions }) => rotationsBetween(seen.get(uid), versions));
  const before = history.content ?? mounts.find(({ versions }) => versions)?.versions;
  const content = new Map(before);
  for (const { key, to } of rotations) content.set(key, to);

  const startedOn = ({ uid, versions, byName }: Mount): Content => {
    const held = byName ? before : (seen.get(uid) ?? versions);
    const outgoing = rotations.filter(({ key, from }) => held && (held.get(key) ?? '') === from);
    const keys = new Map([...outgoing.map(({ key, from }) => [key, from] as const), ...(pinned.get(uid) ?? NOTHING)]);
    // The content follows whichever node spoke last, so a pin stays until the pod's own mount is back too.
    const isBack = (key: string, version: string): boolean =>
      [content, versions ?? content].every((one) => (one.get(key) ?? '') === version);
    return new Map([...keys].filter(([key, version]) => !isBack(key, version)));
  };
  const changed = changedKeys(before ?? NOTHING, content);
  const edits = changed.map(
    (key) =>
      [
        key,
        { change: history.changes + 1, at: now, was: before?.get(key) ?? '', since: history.edits.get(key)?.at },
      ] as const,
  );
  return {
    ...history,
    content: before && new Map([...content].filter(([, version]) => version !== '')),
    mounts: grouped(mounts, ({ uid, versions }) => versions ?? seen.get(uid)),
    pins: grouped(mounts, startedOn).filter(({ keys }) => keys.size > 0),
    edits: new Map([...history.edits, ...edits]),
    changes: history.changes + Number(changed.length > 0),
  };
}

/** Longer than the driver's polls are apart, which is two minutes by default. */
export const SETTLE = 10 * MINUTE;

/**
 * Some providers give an object a new version at every poll. So once one has been rotated twice in quick succession,
 * a further version counts only when it has lasted. Until then the mount is taken to have what it had.
 */
export function withSettledVersions(
  history: History,
  mounts: readonly Mount[],
  ageOf: (uid: string, key: string) => number,
): Mount[] {
  const seen = byPod(history.mounts ?? []);
  const isRestless = (key: string): boolean => {
    const { at = Infinity, since = -Infinity } = history.edits.get(key) ?? {};
    return at - since < SETTLE;
  };
  return mounts.map((mount) => {
    const { uid, versions } = mount;
    const early = rotationsBetween(seen.get(uid), versions).filter(
      ({ key }) => isRestless(key) && ageOf(uid, key) < SETTLE,
    );
    if (!versions || early.length === 0) return mount;
    const held = new Map([...versions, ...early.map(({ key, from }) => [key, from] as const)]);
    return { ...mount, versions: new Map([...held].filter(([, version]) => version !== '')) };
  });
}

function rotationsBetween(then: Content | undefined, now: Content | undefined): Rotation[] {
  if (!then || !now) return [];
  return changedKeys(then, now).map((key) => ({ key, from: then.get(key) ?? '', to: now.get(key) ?? '' }));
}

function byPod(groups: readonly Pin[]): Map<string, Content> {
  return new Map(groups.flatMap(({ pods, keys }) => [...pods].map((uid) => [uid, keys] as const)));
}

/** In an order that depends on the content alone. */
function grouped(mounts: readonly Mount[], keysOf: (mount: Mount) => Content | undefined): Pin[] {
  const known = mounts.flatMap((mount) => {
    const keys = keysOf(mount);
    return keys ? [{ uid: mount.uid, keys }] : [];
  });
  const groups = groupBy(known, ({ keys }) => JSON.stringify([...keys].sort(([a], [b]) => compareText(a, b))));
  return [...groups]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, group]) => ({ keys: group[0]?.keys ?? NOTHING, pods: new Set(group.map(({ uid }) => uid)) }));
}
