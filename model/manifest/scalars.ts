/** Integers beyond 2^53 are bigints, so that they come through unchanged. */
export type Value = null | boolean | number | bigint | string | Value[] | { [key: string]: Value };

/** kubectl reads YAML 1.1, where `yes` is true. kustomize takes it for a string, and gives dates a time. */
export type Dialect = 'kubernetes' | 'kustomize';

const INTEGER = /^([-+]?)(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)$/;
const FLOAT = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$/;
const LONGEST_NUMBER = 400;

/** What an unquoted scalar means to Go's YAML parsers. */
export function resolvePlain(text: string, dialect: Dialect): Value {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (/^(true|True|TRUE)$/.test(text)) return true;
  if (/^(false|False|FALSE)$/.test(text)) return false;
  if (dialect === 'kubernetes' && /^(y|Y|yes|Yes|YES|on|On|ON)$/.test(text)) return true;
  if (dialect === 'kubernetes' && /^(n|N|no|No|NO|off|Off|OFF)$/.test(text)) return false;
  if (dialect === 'kustomize' && isDate(text)) return `${text}T00:00:00Z`;
  return /^[-+.0-9]/.test(text) && text.length <= LONGEST_NUMBER
    ? (resolveNumber(text.startsWith('.') ? text : text.replaceAll('_', '')) ?? text)
    : text;
}

function isDate(text: string): boolean {
  return (
    /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && new Date(text).toISOString().startsWith(text)
  );
}

function resolveNumber(text: string): number | bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (digits === undefined) return FLOAT.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined;
  const magnitude = BigInt(digits.replace(/^0(?=[0-7])/, '0o'));
  const value = sign === '-' ? -magnitude : magnitude;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
