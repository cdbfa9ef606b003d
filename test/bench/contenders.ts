import { join } from 'node:path';
import { Daemon } from '../../worker/dev-server/daemon.js';
import { sleep } from '../support/process.js';

/** Nothing tells when another program is ready. */
const PEER_START_UP = 10_000;

/** By name, how to start each program that is put through a case. */
export function contenders({ peer: commands = [] }) {
  const rollkeeper = async (world) => (await world.startWorker()).daemon;
  const peer =
    (command) =>
    async ({ sandbox }) => {
      const daemon = new Daemon('sh', ['-c', `exec ${command}`], join(sandbox.folder, 'peer.log'), sandbox.env);
      await sleep(PEER_START_UP);
      return daemon.ready(async () => {});
    };
  return [['Rollkeeper', rollkeeper], ...commands.map((command, n) => [`peer ${n + 1}`, peer(command)])];
}
