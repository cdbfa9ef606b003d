import { Option } from 'commander';
import { UsageError } from '../../model/errors.js';
import type { Manifest } from '../../model/manifest/objects.js';
import type { Dialect } from '../../model/manifest/scalars.js';
import { buildKustomization } from '../kustomize.js';
import { readManifests } from '../manifests.js';
import { tell } from './print.js';

/** Reads manifests, and tells what was odd about them. */
export async function readInput(paths: readonly string[], dialect?: Dialect): Promise<Manifest[]> {
  const manifests = await readManifests(paths, dialect);
  for (const file of new Set(manifests.map((manifest) => manifest.file)))
    for (const warning of file.warnings) tell(`warning: ${warning}`);
  return manifests;
}

const KUSTOMIZE_FLAGS = {
  '--enable-alpha-plugins': 'run plugins',
  '--enable-exec': 'run KRM functions that are programs',
  '--enable-helm': 'inflate Helm charts',
  '--helm-command <path>': 'the Helm to use',
  '--helm-api-versions <version>': 'an API version for its capabilities (repeatable)',
  '--helm-kube-version <version>': 'the version of Kubernetes for them',
  '--load-restrictor <rule>': 'LoadRestrictionsNone allows files outside the root',
  '--network': 'give functions in containers a network',
  '--network-name <name>': 'the Docker network for them',
  '--mount <options>': 'a mount for them (repeatable)',
  '--env <variable>': 'a variable for them (repeatable)',
  '--as-current-user': 'run them as your user',
};

/** Options that go to kustomize as they are. */
export function kustomizeOptions(): Option[] {
  return Object.entries(KUSTOMIZE_FLAGS).map(([flags, description]) => {
    const option = new Option(flags, description).conflicts('filename').helpGroup('Passed to kustomize, with -k:');
    return option.required ? option.argParser((text, earlier?: string[]) => [...(earlier ?? []), text]) : option;
  });
}

/** The manifests that `-f` or `-k` names. */
export async function readSet(flags: { filename?: string[]; kustomize?: string }): Promise<Manifest[]> {
  if (flags.filename) return readInput(flags.filename);
  if (flags.kustomize === undefined) throw new UsageError('Name the manifests with -f or -k.');
  const given = new Map<string, unknown>(Object.entries(flags));
  const passed = kustomizeOptions().flatMap((option) =>
    [given.get(option.attributeName()) ?? []].flat().map((value: unknown) => `--${option.name()}=${String(value)}`),
  );
  const { manifests, warnings } = await buildKustomization(flags.kustomize, passed);
  if (warnings) tell(warnings);
  if (given.has('enableAlphaPlugins') && !given.has('enableExec'))
    tell('warning: without --enable-exec, kustomize skips a KRM function that is a program, and does not say so.');
  return manifests;
}
