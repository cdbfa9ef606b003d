import { createHash } from 'node:crypto';

/** Seeded choices. The seed fixes what is done in which order, though not how the processes interleave. */
export class Dice {
  rolls = 0;

  constructor(seed) {
    this.seed = seed;
  }

  between(least, most) {
    const roll = createHash('sha256').update(`${this.seed} ${this.rolls++}`).digest().readUInt32BE();
    return least + (roll % (most - least + 1));
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  /** A key of `weights`, as often as its value says. */
  weighted(weights) {
    return this.pick(Object.entries(weights).flatMap(([key, weight]) => Array(weight).fill(key)));
  }
}
