import { Option, type Command } from 'commander';
import { annotate, type Annotated } from '../../model/annotator/annotate.js';
import { parseAnnotatorConfig, type AnnotatorConfig } from '../../model/annotator/config.js';
import { PlainError, UsageError } from '../../model/errors.js';
import type { YamlFile } from '../../model/manifest/document.js';
import { isFields, manifestsIn, unpack, type Manifest } from '../../model/manifest/objects.js';
import type { Value } from '../../model/manifest/scalars.js';
import { printable } from '../../model/text.js';
import { readFiles } from '../manifests.js';
import { installPlugin } from '../plugin.js';
import { examples, filesOption } from './flags.js';
import { writeOutput } from './output.js';

interface AnnotateFlags {
  config?: string;
  auto?: boolean;
  prefix?: string;
  filename?: string[];
  installPlugin?: boolean;
}

export function register(program: Command): void {
  program
    .command('annotate')
    .description('Write the hashes of resources into annotations; with no arguments, a KRM function on stdin')
    .argument('[config]', 'a HashAnnotator, as kustomize passes it to a legacy plugin')
    .option('--config <file>', 'filter manifests by this HashAnnotator')
    .option('--auto', 'give each workload the hashes of the ConfigMaps and Secrets that it refers to')
    .option('--prefix <domain>', 'the part of each key before the slash (default: kustomize.config.k8s.io)')
    .addOption(filesOption('the manifests, if not on stdin'))
    .addOption(
      new Option('--install-plugin', 'install the legacy plugin for kustomize').conflicts([
        'config',
        'auto',
        'filename',
      ]),
    )
    .addHelpText(
      'after',
      examples(
        'helm template shop ./chart | rollkeeper annotate --auto',
        'rollkeeper annotate --config hashes.yaml -f manifests/',
      ),
    )
    .action(async (pluginConfig: string | undefined, flags: AnnotateFlags) => {
      if (flags.installPlugin) return void process.stdout.write(`Installed ${await installPlugin()}\n`);
      const path = flags.config ?? pluginConfig;
      const { texts, warnings } = await (path === undefined && !flags.auto ? runFunction(flags) : filter(path, flags));
      for (const warning of warnings) process.stderr.write(`warning: ${printable(warning)}\n`);
      // Written only now: kustomize would take a part for the whole.
      writeOutput(
        texts
          .map((text, index) => (index === texts.length - 1 ? text : `${text.replace(/(?<!\n)$/, '\n')}---\n`))
          .join(''),
      );
    });
}

async function filter(path: string | undefined, flags: AnnotateFlags): Promise<Annotated> {
  const config = path === undefined ? withFlags({}, '--prefix', flags) : await readConfig(path, flags);
  const files = await readFiles(flags.filename ?? ['-'], 'kustomize');
  return annotate(files, files.flatMap(manifestsIn), config, path !== undefined && flags.config === undefined);
}

async function runFunction(flags: AnnotateFlags): Promise<Annotated> {
  const { file, manifests, config } = await readResourceList(flags);
  return annotate([file], manifests, config, true);
}

/** Apart from the annotating, so that the list's syntax tree is let go before the file is read again. */
async function readResourceList(
  flags: AnnotateFlags,
): Promise<{ file: YamlFile; manifests: Manifest[]; config: AnnotatorConfig }> {
  const usage = new UsageError('The input is no ResourceList. To filter manifests, add --config FILE or --auto.');
  if (process.stdin.isTTY && !flags.filename) throw usage;
  const [file, ...others] = await readFiles(flags.filename ?? ['-'], 'kustomize');
  const [list, ...rest] = file?.documents() ?? [];
  if (!file || !list || others.length + rest.length > 0 || !isFields(list.value) || list.value.kind !== 'ResourceList')
    throw usage;
  const config = withFlags(list.value.functionConfig, `${file.name}: functionConfig`, flags);
  return { file, manifests: unpack(file, list.node, list.value), config };
}

async function readConfig(path: string, flags: AnnotateFlags): Promise<AnnotatorConfig> {
  const documents = (await readFiles([path], 'kustomize')).flatMap((file) => [...file.documents()]);
  if (documents.length !== 1)
    throw new PlainError(`${path} must hold one HashAnnotator, and holds ${documents.length} documents`);
  return withFlags(documents[0]?.value, path, flags);
}

function withFlags(value: Value | undefined, place: string, { auto, prefix }: AnnotateFlags): AnnotatorConfig {
  const overrides = { ...(auto && { auto }), ...(prefix !== undefined && { prefix }) };
  return parseAnnotatorConfig(isFields(value) ? { ...value, ...overrides } : value, place);
}
