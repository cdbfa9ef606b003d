import { isEqual } from 'es-toolkit';
import { Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { pathOf } from '../../kube/resources.js';
import { PlainError } from '../../model/errors.js';
import type { Assessment } from '../../model/inspect/assessment.js';
import { nameOf } from '../../model/kube/object.js';
import { declaredSpec, driftedFields, hookPhases, isWrittenByEveryDeploy } from '../../model/manifest/drift.js';
import { goJson, parseExactly } from '../../model/manifest/json.js';
import type { Fields, Manifest } from '../../model/manifest/objects.js';
import { changedKeys, type Content } from '../../model/source/source.js';
import { enumerate } from '../../model/text.js';
import type { Workload, WorkloadRef } from '../../model/workload/workload.js';
import { targetOf, type Subject } from '../target.js';
import { declaredSource, declaresSource } from './declared-source.js';

const NOT_APPLIED = 'It may not have been applied yet.';

/** The manifests that a `wait -f` was given, to which the cluster is held. */
export class Release {
  private readonly manifests = new Map<string, Manifest>();
  private readonly contents = new Map<string, Content>();
  /** By object, the drift that was let pass. */
  private readonly allowed = new Map<string, string>();
  /** By workload, the drift of the version that was last seen. */
  private readonly drifts = new Map<string, { version: string; fields: string[] }>();

  constructor(
    private readonly api: Api,
    manifests: readonly Manifest[],
    namespace: string,
    private readonly allowDrift = false,
  ) {
    if (manifests.length === 0) throw new PlainError('The input holds no object, so there is nothing to wait for.');
    for (const manifest of manifests) {
      const key = `${manifest.namespace || namespace}/${nameOf(manifest)}`;
      this.manifests.set(key, manifest);
      if (declaresSource(manifest)) this.contents.set(key, declaredSource(manifest, namespace).content);
    }
  }

  get warnings(): string[] {
    return [...this.allowed.values()];
  }

  has(subject: Subject): boolean {
    return this.manifests.has(keyOf(subject));
  }

  contentOf(subject: Subject): Content | undefined {
    return this.contents.get(keyOf(subject));
  }

  /** Of one of its objects that the cluster lacks. */
  judgeAbsent(subject: Subject): Assessment | undefined {
    const manifest = this.manifests.get(keyOf(subject));
    if (manifest && hookPhases(manifest.object).length > 0)
      return { outcome: 'current', message: 'It is a hook, and is gone.', skipped: true };
    return this.allowDrift ? undefined : { outcome: 'pending', message: `It does not exist. ${NOT_APPLIED}` };
  }

  judgeSource(subject: Subject, live: Content | undefined): Assessment | undefined {
    const wanted = this.contentOf(subject) ?? new Map<string, string>();
    const keys = changedKeys(wanted, live ?? new Map()).filter((key) => wanted.has(key));
    return this.judgeDrift(subject, keys);
  }

  async judgeWorkload(workload: Workload): Promise<Assessment | undefined> {
    const [key, version] = [keyOf(workload), workload.resourceVersion];
    const manifest = this.manifests.get(key);
    if (!manifest) return undefined;
    const last = this.drifts.get(key);
    const fields = last?.version === version ? last.fields : await readDrift(this.api, workload, manifest.object);
    this.drifts.set(key, { version, fields });
    return this.judgeDrift(workload, fields);
  }

  private judgeDrift(subject: Subject, fields: string[]): Assessment | undefined {
    const key = keyOf(subject);
    const manifest = this.manifests.get(key);
    this.allowed.delete(key);
    if (!manifest || fields.length === 0 || !isWrittenByEveryDeploy(manifest.object)) return undefined;
    const drift = `differs from its manifest in ${enumerate(fields)}.`;
    if (!this.allowDrift)
      return {
        outcome: 'pending',
        message: `It ${drift} ${NOT_APPLIED} To go by what the cluster holds, pass --allow-drift.`,
      };
    this.allowed.set(key, `warning: the cluster's ${nameOf(manifest)} ${drift}`);
    return undefined;
  }
}

async function readDrift(
  api: Api,
  { apiVersion, kind, namespace, name }: WorkloadRef,
  manifest: Fields,
): Promise<string[]> {
  const at = await api.discovery.find(apiVersion, kind);
  if (!at) return [];
  const path = pathOf(at, namespace, name);
  const live = parseExactly((await api.transport.text({ method: 'GET', path }).catch(ignore(404))) ?? '{}');
  const spec = declaredSpec(manifest, live);
  const fields = driftedFields(spec, live.spec, 'spec');
  if (fields.length === 0) return [];
  // The server drops unknown fields, and admission may rewrite an image. Only a dry run tells those from drift.
  const dryRun = await api.transport
    .text({
      method: 'PATCH',
      path,
      headers: { 'content-type': `application/${apiVersion === 'apps/v1' ? 'strategic-' : ''}merge-patch+json` },
      query: { dryRun: 'All', fieldValidation: 'Ignore' },
      body: Buffer.from(goJson({ spec })),
    })
    .catch(ignore(400, 403, 404, 422));
  return dryRun && isEqual(parseExactly(dryRun).spec, live.spec) ? [] : fields;
}

function keyOf(subject: Subject): string {
  return `${subject.namespace}/${targetOf(subject)}`;
}
