import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { YamlFile } from '../../model/manifest/document.js';
import { patched } from '../../model/manifest/patch.js';
import { splice } from '../../model/manifest/splice.js';
import { SEEDED } from '../support/model.js';

test('a patch to any document, in any style, changes what it names and nothing else', () => {
  const key = fc.constantFrom('a', 'b', 'c', 'with space', 'true');
  const leaf = fc.constantFrom(null, 1, 'text', 'two\nlines\n', 'kept\n\n', '0644', '# no comment', 'long '.repeat(30));
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, leaf, tie('map'), tie('map'), fc.array(tie('value'), { maxLength: 2 })),
    map: fc.dictionary(key, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  }));
  const patchFor = (pick, value) => {
    if (Array.isArray(value))
      return new Map(
        value.flatMap((item, index) => (item && typeof item === 'object' ? [[index, patchFor(pick, item)]] : [])),
      );
    const entries = ['a', 'b', 'true'].flatMap((name) => {
      const inner = value?.[name];
      const choice = pick(fc.nat, 4);
      if (choice === 0) return [[name, '2456789245']];
      if (choice === 1 && inner !== undefined) return [[name, null]];
      if (choice === 2 && (inner === undefined || inner === null)) return [[name, new Map([['x', 'k']])]];
      return inner && typeof inner === 'object' ? [[name, patchFor(pick, inner)]] : [];
    });
    return new Map(entries);
  };
  const style = fc.record({
    collectionStyle: fc.constantFrom('any', 'any', 'flow'),
    indent: fc.constantFrom(2, 4),
    indentSeq: fc.boolean(),
    nullStr: fc.constantFrom('', '~', 'null'),
  });
  fc.assert(
    fc.property(map, style, fc.boolean(), fc.boolean(), fc.gen(), (tree, options, crlf, twice, pick) => {
      if (options.collectionStyle === 'flow') options.nullStr = 'null';
      const text = stringify(twice ? { a: tree, b: tree, c: tree } : { a: tree }, options).replaceAll(
        '\n',
        crlf ? '\r\n' : '\n',
      );
      const file = new YamlFile('in.yaml', text);
      const [{ node, value }] = file.documents();
      const patch = patchFor(pick, value);
      const [after] = new YamlFile('out.yaml', splice(file, new Map([[node.range[0], patch]]))).documents();
      expect(after.value).toEqual(patched(value, patch));
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test.each([
  ['a key with no value', 'a: 1\n? b\n', { a: 1, b: { x: 'k' } }],
  ['a text that ends in U+2028', 'b:\n  t: |\n    one\u2028c: 1\n', { b: { t: 'one\u2028', x: 'k' }, c: 1 }],
])('an entry can be added after %s', (_, text, expected) => {
  const file = new YamlFile('in.yaml', text);
  const [{ node }] = file.documents();
  const patch = new Map([['b', new Map([['x', 'k']])]]);
  const [after] = new YamlFile('out.yaml', splice(file, new Map([[node.range[0], patch]]))).documents();
  expect(after.value).toEqual(expected);
});
