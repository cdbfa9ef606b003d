/** The second half of `npm run build`, after tsc: the bundles that keep start-up quick and small. */
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { chmod, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const built = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

await chmod(built('main.js'), 0o755);

const workflowsPath = built('workflows/index.js');
const { code } = await bundleWorkflowCode({
  workflowsPath,
  workflowInterceptorModules: [built('workflows/interceptors.js')],
  // Each workflow would otherwise load its own copy of every module. So none may keep state at its top level.
  preloadModules: [workflowsPath],
  logger: new DefaultLogger('ERROR'),
});
// The SDK demands a source map and holds several copies of it, but our worker has no use for what is in it.
const slim = code.replace(/(?<=sourceMappingURL=data:application\/json;charset=utf-8;base64,).*/, (map) => {
  const parsed = JSON.parse(Buffer.from(map, 'base64').toString()) as object;
  return Buffer.from(JSON.stringify({ ...parsed, sourcesContent: undefined, names: [], mappings: '' })).toString(
    'base64',
  );
});
await writeFile(built('workflows/bundle.js'), slim);

const FOR_NODE: BuildOptions = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  banner: { js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);" },
};

const WITHOUT_GENERATED_CLIENTS: Plugin = {
  name: 'without-generated-clients',
  setup(bundler) {
    // KubeConfig imports these two only for `makeApiClient`.
    bundler.onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({
      contents: 'export const createConfiguration = undefined, ServerConfiguration = undefined;',
    }));
  },
};

await build({
  ...FOR_NODE,
  entryPoints: [built('../kube/library.ts')],
  outfile: built('kube/library.js'),
  // Node's own module of that name prints a deprecation warning.
  alias: { punycode: 'punycode/punycode.js' },
  plugins: [WITHOUT_GENERATED_CLIENTS],
});

/** Left out of the commands' bundles: the errors that main.js knows, what goes by its own place, and the bundle above. */
const SHARED = ['model/errors.js', 'client/installation.js', 'kube/library.js'];
const COMMANDS = built('client/commands');

const WITH_SHARED_MODULES: Plugin = {
  name: 'with-shared-modules',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ resolveDir, path }) => {
      const module = relative(built('..'), join(resolveDir, path));
      return SHARED.includes(module) ? { path: relative(COMMANDS, built(module)), external: true } : undefined;
    });
  },
};

/** The worker and the demo import the other files of that folder, and must not meet a second copy of their modules. */
const BUNDLED =
  'annotate apply delete explain freeze hash history plan post-render refresh restart rollback setup signals status wait';

// Finding and loading its many modules would take half of a command's time, and most of the annotator's.
await build({
  ...FOR_NODE,
  entryPoints: BUNDLED.split(' ').map((name) => built(`../client/commands/${name}.ts`)),
  outdir: COMMANDS,
  splitting: true,
  external: ['commander'],
  plugins: [WITH_SHARED_MODULES],
});
