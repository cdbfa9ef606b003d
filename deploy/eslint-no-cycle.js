/** An ESLint rule against import cycles. That of eslint-plugin-import-x passes over `import type`. */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { memoize } from 'es-toolkit';
import ts from 'typescript';

function fileOf(importer, specifier) {
  const file = resolve(dirname(importer), specifier.replace(/\.js$/, '.ts'));
  return specifier.startsWith('.') && existsSync(file) ? file : undefined;
}

const importsOf = memoize((file) =>
  ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.flatMap(({ fileName }) => fileOf(file, fileName) ?? []),
);

/** The shortest chain of imports from one file to another. */
function chain(from, to) {
  const chains = new Map([[from, [from]]]);
  for (const [file, path] of chains) {
    if (file === to) return path;
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...path, next]);
  }
  return undefined;
}

export default {
  create(context) {
    const check = ({ source }) => {
      const imported = source && fileOf(context.filename, source.value);
      const cycle = imported && chain(imported, context.filename)?.map((file) => relative(context.cwd, file));
      if (cycle) context.report({ node: source, message: `Dependency cycle: ${cycle.join(' -> ')}` });
    };
    return { ImportDeclaration: check, ExportNamedDeclaration: check, ExportAllDeclaration: check };
  },
};
