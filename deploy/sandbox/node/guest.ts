import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Node } from '@kubernetes/client-node';
import type { Api } from '../../../kube/api.js';
import { NODES } from '../../../kube/resources.js';
import { MINUTE, SECOND } from '../../../model/duration.js';
import { PlainError } from '../../../model/errors.js';
import { Daemon, freePort } from '../../../worker/dev-server/daemon.js';
import { ControlPlane } from '../control-plane.js';
import { hostPath, requireHost } from './host.js';
import { busyboxImages } from './images.js';
import { NETWORK, NODE_NAME, writeSeed } from './seed.js';
import { guestSystem, type System } from './system.js';
import { workerImage } from './worker-image.js';

const KERNEL_ARGS = [
  'root=/dev/nvme0n1 rw init=/init console=ttyS0 quiet panic=-1',
  // The emulator translates a program anew for each address that it is loaded at.
  'norandmaps',
  // Any other clock is an emulated device, and so is the timer that Go's short sleeps would keep setting.
  'tsc=reliable highres=off',
  // Emulation makes hardening dear, and the guest runs nothing that it must guard against.
  'mitigations=off init_on_alloc=0 audit=0',
].join(' ');

/** A cluster of one real node: the control plane on the host's loopback, and a kubelet and containerd under QEMU. */
export class Guest {
  readonly controlPlane: ControlPlane;
  /** The port on the host's loopback that pods reach as Temporal. Nothing listens there until a test does. */
  temporalPort = 0;
  private qemu?: Daemon;

  constructor(private readonly folder: string) {
    this.controlPlane = new ControlPlane(folder);
  }

  /** Returns once pods can be scheduled. `project` is the repository, already built. */
  async start(project: string): Promise<void> {
    requireHost();
    const { folder, controlPlane } = this;
    const system = await guestSystem();
    const images = [
      ...(await busyboxImages(system.busybox, join(folder, 'busybox'))),
      await workerImage(project, system.busybox, folder, join(folder, 'worker.ext4')),
    ];
    const api = await controlPlane.start();
    try {
      const kubeletPort = await freePort();
      this.temporalPort = await freePort();
      await writeSeed(join(folder, 'seed.tar'), folder, { controlPlane, images, kubeletPort });
      this.qemu = this.boot(system, kubeletPort);
      await admitNode(api, this.qemu);
    } finally {
      api.transport.close();
    }
  }

  async stop(): Promise<void> {
    await Promise.all([this.qemu?.stop('SIGKILL'), this.controlPlane.stop()]);
  }

  private boot({ kernel, disk }: System, kubeletPort: number): Daemon {
    // The `cmd` form gives each connection one of its own on the host.
    const forward = (from: string, port: number): string =>
      `guestfwd=tcp:${from}-cmd:${hostPath('nc')} -N 127.0.0.1 ${port}`;
    const network = [
      `user,id=net,restrict=on,ipv6=off,net=${NETWORK.range}`,
      forward(`${NETWORK.apiServer}:443`, this.controlPlane.port),
      forward(`${NETWORK.temporal}:7233`, this.temporalPort),
      `hostfwd=tcp:127.0.0.1:${kubeletPort}-${NETWORK.node}:${kubeletPort}`,
    ];
    const drive = (file: string, options: string): string[] => [
      '-drive',
      `file=${file.replaceAll(',', ',,')},format=raw,${options}`,
    ];
    const args = [
      ...['-accel', 'tcg', '-smp', '1', '-m', '3072', '-cpu', 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16,+rdrand'],
      ...['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio'],
      ...['-kernel', kernel, '-append', KERNEL_ARGS],
      // What the guest writes goes to a temporary file, so the cached disk stays as it was built.
      ...drive(disk, 'if=none,id=root,snapshot=on'),
      ...['-device', 'nvme,drive=root,serial=root'],
      ...drive(join(this.folder, 'seed.tar'), 'if=virtio,readonly=on'),
      ...drive(join(this.folder, 'worker.ext4'), 'if=virtio,readonly=on'),
      ...['-netdev', network.join(','), '-device', 'virtio-net-pci,netdev=net,romfile='],
    ];
    return new Daemon(hostPath('qemu-system-x86_64'), args, join(this.folder, 'guest.log'), { TMPDIR: this.folder });
  }
}

async function admitNode(api: Api, qemu: Daemon): Promise<void> {
  const nodes = { ...NODES, parse: (raw: unknown) => raw as V1Node };
  for (const deadline = Date.now() + 10 * MINUTE; qemu.isRunning && Date.now() < deadline; await sleep(SECOND)) {
    const node = await api.get(nodes, '', NODE_NAME);
    if (!node?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True')) continue;
    // Admission taints a new node as not ready, and the controller takes a few seconds to lift that.
    await api.merge(NODES, { namespace: '', name: NODE_NAME }, { spec: { taints: null } });
    return;
  }
  const tail = (await readFile(qemu.logFile, 'utf8')).trimEnd().split('\n').slice(-20).join('\n');
  throw new PlainError(`The guest's node did not get ready. The end of its console:\n${tail}`);
}
