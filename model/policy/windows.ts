import { Cron } from 'croner';
import { z } from 'zod';
import { parsePositiveDuration, SECOND } from '../duration.js';
import { describeIssues, messageOf, PlainError } from '../errors.js';
import { parsedBy } from '../kube/object.js';
import type { State } from '../status/status.js';
import { describeTime } from '../text.js';

const windowSchema = z
  .strictObject({
    cron: z.string().max(256),
    duration: parsedBy(parsePositiveDuration),
    timeZone: z.string().default('UTC'),
  })
  .transform(({ cron, duration, timeZone }, context) => {
    try {
      return { opens: compile(cron, timeZone), duration };
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  });

/** Open whenever one of its windows is. With no window, it is always open. */
export const scheduleSchema = z.array(windowSchema).max(50);
export type Schedule = z.output<typeof scheduleSchema>;

function compile(cron: string, timeZone: string): Cron {
  // The library would take a date in place of a pattern.
  if (cron.includes(':')) throw new PlainError(`${JSON.stringify(cron)} is not a cron pattern such as "0 22 * * 1-5"`);
  new Intl.DateTimeFormat('en', { timeZone });
  const opens = new Cron(cron, { timezone: timeZone });
  if (!opens.nextRun(new Date(0))) throw new PlainError(`${JSON.stringify(cron)} never comes`);
  return opens;
}

/** The annotation: `always`, or the same list as in an AutoApplyConfig, in JSON. */
export function parseSchedule(text: string): Schedule {
  if (text === 'always') return [];
  const expected = 'expected "always" or a list such as [{"cron": "0 22 * * *", "duration": "2h"}]';
  let list: unknown;
  try {
    list = JSON.parse(text);
  } catch {
    throw new PlainError(expected);
  }
  const { data, error } = scheduleSchema.min(1, expected).safeParse(list);
  if (error) throw new PlainError(describeIssues(error).join('; '));
  return data;
}

function opening(schedule: Schedule, from: number): number {
  const starts = schedule.map(({ opens, duration }) => opens.nextRun(new Date(from - duration))?.getTime() ?? Infinity);
  return schedule.length === 0 ? from : Math.max(from, Math.min(...starts));
}

const MOST_STEPS = 200;

/** The first moment from `now` on at which all these schedules are open, if one is in sight. */
export function nextOpening(schedules: readonly Schedule[], now: number): number | undefined {
  for (let time = now, steps = 0; steps < MOST_STEPS && time < Infinity; steps++) {
    const latest = Math.max(time, ...schedules.map((schedule) => opening(schedule, time)));
    if (latest === time) return time;
    time = latest;
  }
  return undefined;
}

const OPENINGS_COMPARED = 14;

/** Whether one of the next windows of a schedule begins or ends while one of those others is closed. */
export function reachesOutside(schedule: Schedule, others: readonly Schedule[], now: number): boolean {
  if (schedule.length === 0) return others.some(({ length }) => length > 0);
  return schedule.some(({ opens, duration }) =>
    opens
      .nextRuns(OPENINGS_COMPARED, new Date(now))
      .flatMap((start) => [start.getTime(), start.getTime() + duration - SECOND])
      .some((time) => others.some((other) => opening(other, time) > time)),
  );
}

/** `wayOut` is a sentence on how to go ahead regardless. */
export function whyClosed(schedules: readonly Schedule[], now: number, wayOut: string): State | undefined {
  const next = nextOpening(schedules, now);
  if (next === now) return undefined;
  const when =
    next === undefined
      ? 'The windows that apply to it do not overlap.'
      : `It begins at ${describeTime(next)}, when the next window opens.`;
  const until = next === undefined ? undefined : new Date(next).toISOString();
  return { reason: 'OutsideWindow', message: `${when} ${wayOut}`, until };
}
