export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? '' : 's'}`;
}

/** Keeps a message short however many things it is about. */
export function enumerate(items: readonly string[], most = 5, separator = ', '): string {
  const shown = items.slice(0, most).join(separator);
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

/** Never leaves half of a surrogate pair, which is not valid in UTF-8. */
export function truncate(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;
}

export function commaList(text: string | undefined): string[] {
  return (text ?? '')
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

/** RFC 3339 to the second, as Kubernetes writes times. */
export function formatTime(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Rounded up, so that a message never names a time at which the wait still goes on. */
export function describeTime(time: number): string {
  return formatTime(Math.ceil(time / 1000) * 1000);
}

/** Makes users' text inert where Markdown is rendered. */
export function escapeMarkdown(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>#|~&!]|:(?=\/\/)/g, '\\$&');
}

/** Text from the cluster or from a file must not be able to move the cursor or change the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, ' ');
}
