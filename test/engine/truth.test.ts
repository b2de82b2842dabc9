import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { useCluster } from '../support/scenario.ts';
import { History, round } from './truth/history.ts';
import { KINDS } from './truth/templates.ts';

const ROUNDS = 20;
const cluster = useCluster();

test('whatever changes, an object that is "in sync" equals a fresh one, and sync does what plan said', async () => {
  const histories = fc.record({
    start: fc.array(fc.nat(), { minLength: 97, maxLength: 97 }),
    rounds: fc.array(round, { minLength: ROUNDS, maxLength: ROUNDS }),
  });
  await fc.assert(
    fc.asyncProperty(fc.noBias(histories), async ({ start, rounds }) => {
      const history = await History.begin(cluster, start);
      for (const each of rounds) await history.play(each);
      // Or all of the above could hold for want of anything to check.
      expect(history.seen.inSync).toBeGreaterThanOrEqual(ROUNDS);
      expect(history.seen.passedPlans).toBeGreaterThanOrEqual(ROUNDS);
      expect(history.seen.edits).toBeGreaterThanOrEqual(2 * ROUNDS);
      expect(history.seen.updatedKinds.size).toBeGreaterThanOrEqual(15);
      expect(history.seen.comparedKinds.size).toBe(KINDS.length);
    }),
    { seed: Number(process.env.SEED ?? 20_270_102), numRuns: Number(process.env.RUNS ?? 2), endOnFailure: true },
  );
});
