const KINDS = ['absent', 'plain', 'string', 'alias', 'block-map', 'flow-map', 'block-seq', 'flow-seq'] as const;
/** `string` is a quoted or block scalar. `absent` stands for the value of a key that has no colon. */
export type Kind = (typeof KINDS)[number];

/** What few nodes have. */
export interface Details {
  anchor?: string;
  tag?: string;
  /** A scalar's text, unless the file has it verbatim. */
  text?: string;
}

/** Nodes that follow one another in a collection, by their ids. A map has keys and values in turn. */
export interface Siblings {
  first: number;
  last: number;
}

const COLUMNS = { kind: 0, start: 1, end: 2, details: 3, child: 4, next: 5 };
const WIDTH = Object.keys(COLUMNS).length;
const NONE = 0;

export function noSiblings(): Siblings {
  return { first: NONE, last: NONE };
}

/** The syntax of a file, as a table of numbers: 24 bytes for a node, on which the YAML library spends about 1,000. */
export class Tree {
  private cells = new Int32Array(64 * WIDTH);
  private size = NONE + 1;
  private readonly details: Details[] = [{}];

  constructor(readonly text: string) {}

  add(kind: Kind, start: number, end: number, details?: Details, children?: Siblings): number {
    if (this.size * WIDTH === this.cells.length) {
      const cells = new Int32Array(this.cells.length * 2);
      cells.set(this.cells);
      this.cells = cells;
    }
    const row = [
      KINDS.indexOf(kind),
      start,
      end,
      details ? this.details.push(details) - 1 : 0,
      children?.first ?? NONE,
    ];
    this.cells.set(row, this.size * WIDTH);
    return this.size++;
  }

  append(siblings: Siblings, id: number): void {
    if (siblings.last === NONE) siblings.first = id;
    else this.cells[siblings.last * WIDTH + COLUMNS.next] = id;
    siblings.last = id;
  }

  cell(id: number, column: keyof typeof COLUMNS): number {
    return this.cells[id * WIDTH + COLUMNS[column]] ?? NONE;
  }

  detailsOf(id: number): Details {
    return this.details[this.cell(id, 'details')] ?? {};
  }

  /** A node's source without its quotes, or an alias without its star. */
  verbatim(kind: Kind, start: number, end: number): string {
    return this.text.slice(kind === 'plain' ? start : start + 1, kind === 'string' ? end - 1 : end);
  }
}

export interface Entry {
  key: YamlNode;
  value: YamlNode | null;
}

/** A view of one row of a tree. Two views of a node are different objects with the same id. */
export class YamlNode {
  constructor(
    private readonly tree: Tree,
    readonly id: number,
  ) {}

  get kind(): Kind {
    return KINDS[this.tree.cell(this.id, 'kind')] ?? 'absent';
  }

  get isScalar(): boolean {
    return this.kind === 'plain' || this.kind === 'string';
  }

  get isMap(): boolean {
    return this.kind === 'block-map' || this.kind === 'flow-map';
  }

  get isSeq(): boolean {
    return this.kind === 'block-seq' || this.kind === 'flow-seq';
  }

  get isMergeKey(): boolean {
    return this.kind === 'plain' && this.text === '<<';
  }

  get start(): number {
    return this.tree.cell(this.id, 'start');
  }

  get end(): number {
    return this.tree.cell(this.id, 'end');
  }

  get anchor(): string | undefined {
    return this.tree.detailsOf(this.id).anchor;
  }

  get tag(): string | undefined {
    return this.tree.detailsOf(this.id).tag;
  }

  /** The text of a scalar, or the name that an alias refers to. */
  get text(): string {
    return this.tree.detailsOf(this.id).text ?? this.tree.verbatim(this.kind, this.start, this.end);
  }

  /** The items of a list, or the keys and values of a map. */
  *children(): Generator<YamlNode, undefined> {
    for (let id = this.tree.cell(this.id, 'child'); id !== NONE; id = this.tree.cell(id, 'next'))
      yield new YamlNode(this.tree, id);
  }

  get childCount(): number {
    let count = 0;
    for (let id = this.tree.cell(this.id, 'child'); id !== NONE; id = this.tree.cell(id, 'next')) count++;
    return count;
  }

  *entries(): Generator<Entry> {
    const children = this.children();
    for (const key of children) {
      const { value } = children.next();
      yield { key, value: value && value.kind !== 'absent' ? value : null };
    }
  }
}
