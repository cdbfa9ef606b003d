import { readdirSync, readFileSync } from 'node:fs';
import { escapeRegExp } from 'es-toolkit';

export const PAGES = [
  'CHANGELOG.md',
  'CONTRIBUTING.md',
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

/** The `console` blocks, each with its page, the heading above it, and its commands with what they print. */
export function transcripts() {
  return PAGES.flatMap((page) => {
    let heading;
    return [...read(page).matchAll(/^#+ (.*)|^```(\w+)\n([^]*?)^```/gm)].flatMap(([, title, language, text]) => {
      heading = title ?? heading;
      if (language !== 'console') return [];
      const steps = [...text.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)];
      return { page, heading, steps: steps.map(([, command, output]) => ({ command, output: output.trimEnd() })) };
    });
  });
}

/** Leaves out what differs from run to run: times, durations, digests, pods' names and crash states, and the widths of columns. */
function mask(text) {
  return text
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
    .replace(/-[bcdf4-9]{6,10}-[a-z\d]{5}\b/g, '-POD')
    .replace(/-[0-9a-f]{24}\b|(?<=:)[0-9a-f]{10}$/gm, 'DIGEST')
    .replace(/-POD \((CrashLoopBackOff|not ready)\)/g, '-POD (CRASHED)')
    .replace(/\b(\d+(ms|s|m|h))+\b/g, 'DURATION')
    .replace(/(?<=\S) {2,}/g, '  ');
}

/** Whether a command printed what the manual shows. There, a line of `...` stands for any lines of progress. */
export function isShownAs(output, shown) {
  const lines = mask(shown)
    .split('\n')
    .map((line) => (line === '...' ? '(.*\n)*' : `${escapeRegExp(line)}\n`));
  return new RegExp(`^${lines.join('')}$`).test(`${mask(output)}\n`);
}
