import { PlainError } from './errors.js';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = new Map([
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
  ['ms', 1],
]);
const LONGEST = 366 * DAY;
const MOST_CHARACTERS = 64;

/** Reads a duration in Go's notation, as milliseconds. A bare number is refused: its unit would be a guess. */
export function parseDuration(text: string): number {
  if (text === '0') return 0;
  if (text.length > MOST_CHARACTERS || !/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text)) {
    throw new PlainError(`${JSON.stringify(text)} is not a duration such as 500ms, 2s or 1h30m`);
  }
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g)) {
    total += Number(amount) * (UNITS.get(unit) ?? 0);
  }
  if (total > LONGEST) throw new PlainError(`${text} is longer than a year`);
  return Math.round(total);
}

export function parsePositiveDuration(text: string): number {
  const duration = parseDuration(text);
  if (duration === 0) throw new PlainError('the duration must be more than 0');
  return duration;
}

/** For spans that people think of in days, which Go's notation lacks: `30d`, `1d12h`. */
export function parseLongDuration(text: string): number {
  return parsePositiveDuration(text.replace(/^(\d{1,4})d/, (_, days: string) => `${Number(days) * 24}h`));
}

export function formatDuration(milliseconds: number): string {
  let rest = Math.round(milliseconds);
  let text = '';
  for (const [unit, size] of UNITS) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text || '0s';
}
