import type { Command } from 'commander';
import { hashOf } from '../../model/annotator/hash.js';
import { PlainError } from '../../model/errors.js';
import { nameOf } from '../../model/kube/object.js';
import { placeOf } from '../../model/manifest/objects.js';
import { examples, filesOption, outputOption, type Flags } from './flags.js';
import { readInput } from './input.js';
import { print } from './print.js';

export function register(program: Command): void {
  program
    .command('hash')
    .description("Print the hash of each resource: kustomize's own, for ConfigMaps and Secrets")
    .addOption(filesOption('the manifests, if not on stdin'))
    .addOption(outputOption())
    .addHelpText('after', examples('rollkeeper hash -f config.yaml', 'kustomize build . | rollkeeper hash -o json'))
    .action(async (flags: Pick<Flags, 'output'> & { filename?: string[] }) => {
      const hashes = (await readInput(flags.filename ?? ['-'], 'kustomize')).map((manifest) => {
        const { apiVersion, kind, namespace, name } = manifest;
        if (name === '') throw new PlainError(`${placeOf(manifest)}: this ${kind} has no metadata.name`);
        return { apiVersion, kind, namespace, name, hash: hashOf(manifest) };
      });
      const lines = hashes.map((one) => `${one.hash}  ${nameOf(one)}${one.namespace && ` in ${one.namespace}`}`);
      print(flags, hashes, () => lines.join('\n'));
    });
}
