import type { Command } from 'commander';
import { groupBy } from '../../model/collections.js';
import type { Forecast } from '../../model/inspect/forecast.js';
import { count, enumerate } from '../../model/text.js';
import { examples, filesOption, withClient, withClientFlags, type Flags } from './flags.js';
import { readInput } from './input.js';
import { columns, print } from './print.js';

export function register(program: Command): void {
  withClientFlags(
    program.command('plan').addOption(filesOption('the new ConfigMaps and Secrets').makeOptionMandatory()),
  )
    .description('Say what applying this config would restart; changes nothing and prints no value')
    .addHelpText(
      'after',
      examples('rollkeeper plan -f new-config.yaml -n shop', 'kustomize build . | rollkeeper plan -f -'),
    )
    .action(async (flags: Flags & { filename: string[] }) => {
      const manifests = await readInput(flags.filename);
      await withClient(flags, async (rollkeeper) => {
        const plan = await rollkeeper.plan(manifests);
        const parts = [...plan.workloads.map(describeForecast), plan.notes.join('\n')].filter(Boolean);
        print(
          flags,
          plan,
          () => parts.join('\n\n') || 'The input holds no ConfigMap or Secret, so it restarts nothing.',
        );
      });
    });
}

export function describeForecast(forecast: Forecast): string {
  const { workload, namespace, pods, causes, strategy, batches, blockedBy, heldBecause, excluded, warnings } = forecast;
  const sizes = batches.join(' + ');
  const how = {
    evict: sizes,
    surge: `${sizes}, each started before it is stopped`,
    rollout: 'its own rolling update',
    yolo: 'all at once (yolo)',
  }[strategy];
  const first = {
    extra: 'An extra pod, beside the old ones',
    evicted: 'One pod is evicted, as no extra one can start',
  };
  const rows = [
    ...causes.map(({ source, keys }) => ['  Because of', `${source}: ${enumerate(keys, 20)}`]),
    ...(pods.length > 0
      ? [
          ['  Pods', enumerate(pods, 20)],
          ...(forecast.firstPod ? [['  First', first[forecast.firstPod]]] : []),
          ['  Batches', how],
        ]
      : []),
    ...blockedBy.map((name) => ['  Blocked by', `PodDisruptionBudget ${name}, which allows no eviction now`]),
    ...(heldBecause ? [['  Held', heldBecause]] : []),
    ...[...groupBy(excluded, ({ why }) => why)].map(([why, group]) => [
      '  Excluded',
      `${enumerate(
        group.map(({ pod }) => pod),
        20,
      )}: ${why}`,
    ]),
    ...(pods.length > 0 ? warnings.map((warning) => ['  Warning', warning]) : []),
  ];
  return `${workload} in ${namespace}: ${count(pods.length, 'pod')} would restart\n${columns(rows)}`.trimEnd();
}
