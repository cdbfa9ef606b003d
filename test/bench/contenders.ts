import { join } from 'node:path';
import { Daemon } from '../../worker/dev-server/daemon.js';
import { sleep } from '../support/process.js';

/** Nothing tells when another program is ready. */
const PEER_START_UP = 10_000;

/** By name, how to start each program that is put through a case. */
export function contenders({ peer }) {
  const rollkeeper = async (world) => (await world.startWorker()).daemon;
  const other = async ({ sandbox }) => {
    const daemon = new Daemon('sh', ['-c', `exec ${peer}`], join(sandbox.folder, 'peer.log'), sandbox.env);
    await sleep(PEER_START_UP);
    return daemon.ready(async () => {});
  };
  return Object.entries({ Rollkeeper: rollkeeper, ...(peer && { peer: other }) });
}
