import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HISTORIES, RECORDS } from '../../kube/resources.js';

/** Keeps what explains a violation, since the sandbox is about to go. Returns the folder. */
export async function saveEvidence({ sandbox, temporal, logs }, rollouts) {
  const folder = mkdtempSync(join(tmpdir(), 'rollkeeper-chaos-'));
  const save = (name, value) => writeFileSync(join(folder, `${encodeURIComponent(name)}.json`), JSON.stringify(value));
  writeFileSync(join(folder, 'workers.log'), logs);
  cpSync(sandbox.temporalDaemon.logFile, join(folder, 'temporal.log'));
  save('rollouts', rollouts);
  for (const kind of [RECORDS, HISTORIES])
    save(kind.plural, await sandbox.api.list({ ...kind, parse: (object) => object }, ''));
  for await (const { workflowId, runId } of temporal.workflow.list())
    save(`${workflowId} ${runId}`, await temporal.workflow.getHandle(workflowId, runId).fetchHistory());
  return folder;
}
