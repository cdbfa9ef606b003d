import { RE2JS } from 're2js';
import { messageOf, PlainError } from '../errors.js';

export interface Pattern {
  source: string;
  test(text: string): boolean;
}

const MOST_CHARACTERS = 1024;

/** Users write Go regexes, which JavaScript's engine would misread and could backtrack on for ever. */
function compile(source: string): RE2JS {
  if (source.length > MOST_CHARACTERS) throw new PlainError(`a pattern may have at most ${MOST_CHARACTERS} characters`);
  try {
    return RE2JS.compile(source);
  } catch (error) {
    throw new PlainError(`${JSON.stringify(source)} is not a valid pattern: ${messageOf(error)}`);
  }
}

export function unanchored(source: string): Pattern {
  const regex = compile(source);
  return { source, test: (text) => regex.matcher(text).find() };
}

export function anchored(source: string): Pattern {
  const regex = compile(source);
  return { source, test: (text) => regex.matcher(text).matches() };
}

export function literal(source: string): Pattern {
  return { source, test: (text) => text === source };
}
