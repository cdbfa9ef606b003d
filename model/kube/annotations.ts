import { messageOf, PlainError } from '../errors.js';
import { GROUP, type Strings } from './object.js';
import { commaList } from '../text.js';

/** Marks the placeholder of a Helm release, and lists what it waits for. */
export const WAITS_FOR = `${GROUP}/waits-for`;

/** Reads annotations one by one, and gathers what is wrong with them instead of stopping at the first. */
export class AnnotationReader {
  readonly problems: string[] = [];

  constructor(private readonly annotations: Strings) {}

  read<T>(key: string, parse: (text: string) => T): T | undefined {
    const text = this.annotations[key];
    return text === undefined ? undefined : this.attempt(key, () => parse(text.trim()));
  }

  /** The items of a list with commas, less those that are wrong. */
  readEach<T>(key: string, parse: (item: string) => T): T[] {
    return commaList(this.annotations[key]).flatMap((item) => this.attempt(key, () => [parse(item)]) ?? []);
  }

  /** For a setting with several spellings. Those that are present must agree. */
  readAgreed<T>(keys: readonly string[], parse: (text: string) => T): T | undefined {
    const present = keys.filter((key) => key in this.annotations);
    const values = new Set(present.map((key) => this.read(key, parse)));
    if (values.size > 1 && !values.has(undefined)) this.problems.push(`${present.join(' and ')} disagree`);
    return values.size === 1 ? [...values][0] : undefined;
  }

  private attempt<T>(key: string, parse: () => T): T | undefined {
    try {
      return parse();
    } catch (error) {
      this.problems.push(`${key}: ${messageOf(error)}`);
      return undefined;
    }
  }
}

/** The spellings that Go accepts, since Reloader's users write them. */
export function parseBoolean(text: string): boolean {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  if (/^(0|f|F|false|False|FALSE)$/.test(text)) return false;
  throw new PlainError(`${JSON.stringify(text)} is neither "true" nor "false"`);
}

/** To Reloader and Wave an empty value says nothing, and a mistyped one is false. */
export function lenientBoolean(reader: AnnotationReader, key: string): boolean | undefined {
  return reader.read(key, Boolean) ? (reader.read(key, parseBoolean) ?? false) : undefined;
}

export function oneOf<const T extends string>(...choices: T[]): (text: string) => T {
  return (text) => {
    const choice = choices.find((candidate) => candidate === text);
    if (choice === undefined) throw new PlainError(`${JSON.stringify(text)} is not one of ${choices.join(', ')}`);
    return choice;
  };
}

/** For a source or a namespace. A mistyped value ignores, as that is the reading that restarts nothing. */
export function readIgnore(annotations: Strings = {}): { ignored: boolean; problems: string[] } {
  const reader = new AnnotationReader(annotations);
  const values = [reader.read(`${GROUP}/ignore`, parseBoolean), lenientBoolean(reader, 'reloader.stakater.com/ignore')];
  return { ignored: values.includes(true) || reader.problems.length > 0, problems: reader.problems };
}
