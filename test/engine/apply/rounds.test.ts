import { setImmediate as tick } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { inRounds } from '../../../lib/engine/apply/rounds.ts';
import type { Loose } from '../../support/scenario.ts';

/** Each object is written as its owner, its place and a letter. One with `!` is slow, and one with `=` exists. */
async function eventsOf(objects: string, outlivesPass: boolean): Promise<string> {
  const runs: Loose = { a: {}, b: {} };
  const due = objects.split(' ').map((key) => {
    const desired = { key, run: runs[key.charAt(0)], manifest: { metadata: { namespace: key.charAt(0) } } };
    return { desired, agreeing: [desired], listed: key.includes('=') };
  });
  const events: string[] = [];
  const context = { stragglers: { outlivesPass }, client: { concurrency: 1 }, signal: new AbortController().signal };
  await inRounds(context as never, due as never, {
    placeOf: ({ desired: { key } }) => Number(key.charAt(1)),
    prefetch: async () => new Map(),
    postpone: ({ desired: { key } }) => void events.push(`(${key})`),
    async perform({ desired: { key } }) {
      if (!key.includes('!')) return void events.push(key);
      return outlivesPass ? {} : { late: tick().then(() => void events.push(key)) };
    },
  });
  return events.join(' ');
}

test.each([
  ['the others go first', false, 'a1x! a1y b1x a2x b2x', 'b1x b2x a1x! a1y a2x'],
  ['its order holds through one straggler after another', false, 'a1x! a2x! a2y a3x a3y', 'a1x! a2y a2x! a3x a3y'],
  ['what is new is left to a later pass', true, 'a1x! a1y= b1x a2x a2y= b2x', '(a1y=) b1x (a2x) a2y= b2x'],
])('when one owner has a straggler, %s', async (_, outlivesPass, objects, events) => {
  expect(await eventsOf(objects, outlivesPass)).toBe(events);
});
