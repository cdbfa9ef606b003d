/** The variables of a check's query. What they stand for stays text, in any of PromQL's kinds of string. */

const VARIABLES = ['namespace', 'workload', 'pods'];
/** `$1` is left to `label_replace`. */
const VARIABLE = /\$(?:\{([a-zA-Z_]\w*)\}|([a-zA-Z_]\w*))/g;
/** A string, with the operator before it if that makes it a regex. Or a comment, in which a quote opens none. */
const STRING = /#.*|([=!]~\s*)?("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)/g;

export interface Subject {
  namespace: string;
  workload: string;
  pods: string[];
}

export function variablesIn(query: string): string[] {
  return [...query.matchAll(VARIABLE)].map(([, braced, bare]) => braced ?? bare ?? '');
}

/** Such a query would find no data, or the wrong data, in the midst of a rollout. */
export function mistakeIn(query: string): string | undefined {
  const unknown = variablesIn(query).find((name) => !VARIABLES.includes(name));
  if (unknown) return `$${unknown} is not one of $namespace, $workload and $pods`;
  const [bare] = variablesIn(query.replace(STRING, ''));
  if (bare) return `$${bare} must stand within quotes`;
  return /(=|!=)\s*["'`]\$\{?pods\b/.test(query) ? '$pods is a regex, so match it with =~' : undefined;
}

export function fillQuery(query: string, { namespace, workload, pods }: Subject): string {
  return query.replace(STRING, (text: string, regexOperator: string | undefined) => {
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
