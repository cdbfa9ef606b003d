/** Node takes a write that a full disk cut short for a whole one. It reports the next, so the last byte goes alone. */
export function writeOutput(text: string): void {
  const bytes = Buffer.from(text);
  process.stdout.write(bytes.subarray(0, -1));
  process.stdout.write(bytes.subarray(-1));
}
