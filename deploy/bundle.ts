/** The second half of `npm run build`, after tsc: the bundles that keep start-up quick and small. */
import { chmod, writeFile } from 'node:fs/promises';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build, type BuildOptions } from 'esbuild';

const built = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

await chmod(built('main.js'), 0o755);

const { code } = await bundleWorkflowCode({
  workflowsPath: built('workflows/index.js'),
  logger: new DefaultLogger('ERROR'),
});
// The source map quotes every source in full, and the worker would hold several copies of that.
const slim = code.replace(/(?<=sourceMappingURL=data:application\/json;charset=utf-8;base64,).*/, (map) => {
  const parsed = JSON.parse(Buffer.from(map, 'base64').toString()) as object;
  return Buffer.from(JSON.stringify({ ...parsed, sourcesContent: undefined })).toString('base64');
});
await writeFile(built('workflows/bundle.js'), slim);

const FOR_NODE: BuildOptions = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  banner: { js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);" },
};

// kustomize starts the annotator for every transformer, and finding its many modules would take most of that time.
await build({
  ...FOR_NODE,
  entryPoints: [built('../client/commands/annotate.ts')],
  outfile: built('client/commands/annotate.js'),
  external: ['commander'],
  plugins: [
    {
      name: 'with-shared-modules',
      setup(bundler) {
        // The classes of errors must be those that main.js knows, and the plugin's installer must know where it is.
        bundler.onResolve({ filter: /^\.\.\/plugin\.js$/ }, ({ path }) => ({ path, external: true }));
        bundler.onResolve({ filter: /\/errors\.js$/ }, ({ importer }) =>
          relative(built('..'), importer).includes('node_modules')
            ? undefined
            : { path: '../../model/errors.js', external: true },
        );
      },
    },
  ],
});

await build({
  ...FOR_NODE,
  entryPoints: [built('../kube/library.ts')],
  outfile: built('kube/library.js'),
  // Node's own module of that name prints a deprecation warning.
  alias: { punycode: 'punycode/punycode.js' },
  plugins: [
    {
      name: 'without-generated-clients',
      setup(bundler) {
        // KubeConfig imports these two only for `makeApiClient`.
        bundler.onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({
          contents: 'export const createConfiguration = undefined, ServerConfiguration = undefined;',
        }));
      },
    },
  ],
});
