/** The variables of a check's query. What they stand for stays text, in any of PromQL's kinds of string. */
import { MINUTE, SECOND } from '../duration.js';

const VARIABLES = ['namespace', 'workload', 'pods', 'range'];
/** Two scrapes fit even at the longest interval in common use, and a fault late in a soak is not averaged away. */
const LONGEST_RANGE = 5 * MINUTE;
/** `$1` is left to `label_replace`. */
const VARIABLE = /\$(?:\{([a-zA-Z_]\w*)\}|([a-zA-Z_]\w*))/g;
/** A string, with the operator before it if that makes it a regex. Or a comment, in which a quote opens none. */
const STRING = /#.*|([=!]~\s*)?("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)/g;

export interface Subject {
  namespace: string;
  workload: string;
  pods: string[];
  /** How long all of those pods have served. A baseline has no such limit. */
  age?: number;
}

export function variablesIn(query: string): string[] {
  return [...query.matchAll(VARIABLE)].map(([, braced, bare]) => braced ?? bare ?? '');
}

/** Such a query would find no data, or the wrong data, in the midst of a rollout. */
export function mistakeIn(query: string): string | undefined {
  const unknown = variablesIn(query).find((name) => !VARIABLES.includes(name));
  if (unknown) return `$${unknown} is not one of $namespace, $workload, $pods and $range`;
  const bare = variablesIn(query.replace(STRING, '')).find((name) => name !== 'range');
  if (bare) return `$${bare} must stand within quotes`;
  return /(=|!=)\s*["'`]\$\{?pods\b/.test(query) ? '$pods is a regex, so match it with =~' : undefined;
}

export function fillQuery(query: string, { namespace, workload, pods, age }: Subject): string {
  return fillRange(query, age).replace(STRING, (text: string, regexOperator: string | undefined) => {
    const escape = regexOperator ? escapeRegex : escapeString;
    const values = new Map([
      ['namespace', escape(namespace)],
      ['workload', escape(workload)],
      ['pods', `(?:${pods.map(escapeRegex).join('|')})`],
    ]);
    return text.replace(
      VARIABLE,
      (variable: string, braced?: string, bare?: string) => values.get(braced ?? bare ?? '') ?? variable,
    );
  });
}

/** A fixed range is either too short for two scrapes, or holds the samples of an earlier pod of the same name. */
function fillRange(query: string, age = Infinity): string {
  const seconds = Math.max(1, Math.floor(Math.min(age, LONGEST_RANGE) / SECOND));
  return query.replace(/\$(?:range\b|\{range\})/g, `${seconds}s`);
}

/** Kubernetes allows none of these in a workload's name, but an owner reference can say anything. */
function escapeString(text: string): string {
  return text.replace(/["'`\\\n]/g, (character) => `\\x${hexOf(character)}`);
}

/** A dot gets no backslash, of which a raw string would need one and the others two. */
function escapeRegex(text: string): string {
  return text.replace(/[^\w\-\x80-\uffff]/g, (character) => (character === '.' ? '[.]' : `\\\\x${hexOf(character)}`));
}

function hexOf(character: string): string {
  return character.charCodeAt(0).toString(16).padStart(2, '0');
}
