import { readdirSync, readFileSync } from 'node:fs';

export const PAGES = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export const read = (path) => readFileSync(path, 'utf8');

/** The code blocks of the manual that are in this language. */
export function examples(language) {
  const blocks = PAGES.flatMap((page) => [...read(page).matchAll(/^( *)```(\w+)\n([^]*?)^\1```/gm)]);
  return blocks
    .filter((block) => block[2] === language)
    .map(([, indent, , text]) => text.replace(new RegExp(`^${indent}`, 'gm'), ''));
}
