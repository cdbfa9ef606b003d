import { parse } from 'yaml';
import { YamlFile } from './document.js';

/** For YAML that is no manifest, and so follows the standard and not the dialect of Kubernetes. */
export function parsePlainYaml(text: string, options: Parameters<typeof parse>[2] = {}): unknown {
  // Our reader goes first: on deep nesting the library can abort the process, and it compares each key with all others.
  Array.from(new YamlFile('line', text, 'kustomize').documents());
  return parse(text, { logLevel: 'error', uniqueKeys: false, ...options });
}
