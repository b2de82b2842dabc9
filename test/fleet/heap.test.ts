import { expect, test } from 'vitest';
import { outputOf } from '../../scripts/local/process.ts';

const HEAP = new URL('../../lib/fleet/heap.ts', import.meta.url);
/** As Lambda starts a function of 1,769 MB. */
const LAMBDA_FLAGS = ['--max-semi-space-size=88', '--max-old-space-size=1593'];

/** The young generation's megabytes after a first stretch of work, and after a second that `between` precedes. */
async function youngMegabytes(between: string): Promise<number[]> {
  const script = `
    import { setImmediate } from 'node:timers/promises';
    import { getHeapSpaceStatistics } from 'node:v8';
    import { keepHeapTight } from '${HEAP}';
    const kept = [];
    async function work(rounds) {
      const sizes = [];
      for (let round = 0; round < rounds; round++) {
        kept[round % 300] = Array.from({ length: 5000 }, (_, index) => ({ round, index }));
        await setImmediate();
        sizes.push(getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space').space_size);
      }
      // Now and then it holds a few pages more, for a few rounds.
      return Math.min(...sizes.slice(-50)) / 2 ** 20;
    }
    // When V8 takes each step of growth is chance.
    let before = 0;
    for (let tries = 0; tries < 10 && before <= 32; tries++) before = await work(400);
    ${between};
    console.log(JSON.stringify([before, await work(1500)]));`;
  return JSON.parse(await outputOf(process.execPath, [...LAMBDA_FLAGS, '--input-type=module', '-e', script]));
}

test("under Lambda's heap flags, the young generation shrinks and stays small", async () => {
  const [[before, tight], [, loose]] = await Promise.all([youngMegabytes('keepHeapTight()'), youngMegabytes('')]);
  expect(before).toBeGreaterThan(32);
  expect(loose).toBeGreaterThan(32);
  expect(tight).toBeLessThanOrEqual(32);
});
