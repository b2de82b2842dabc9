import { setTimeout as sleep, setImmediate as yieldToIo } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Priority } from '../../../lib/cli/run/priority.ts';
import { reconcileCluster } from '../../../lib/fleet/reconcile.ts';
import { configMap } from '../../support/objects.ts';
import { Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster();

test('a pass waits for a provision that is under way, but not for one that hangs', async () => {
  const priority = new Priority();
  const order: string[] = [];
  priority.grant(sleep(20).then(() => order.push('provision')));
  priority.grant(new Promise(() => {}));
  await priority.giveWay();
  order.push('pass');
  expect(order).toEqual(['provision', 'pass']);
});

test('a pass that has waited goes on for as long, whatever comes', async () => {
  const priority = new Priority();
  let now = 0;
  using _clock = vi.spyOn(Date, 'now').mockImplementation(() => now);
  priority.grant(sleep(20).then(() => (now = 80)));
  await priority.giveWay();

  const waits = async (): Promise<boolean> => {
    priority.grant(new Promise(() => {}));
    let hasGoneOn = false;
    const way = priority.giveWay().then(() => (hasGoneOn = true));
    for (const _ of [1, 2, 3]) await yieldToIo();
    const isWaiting = !hasGoneOn;
    await way;
    return isWaiting;
  };
  now = 159;
  expect(await waits()).toBe(false);
  now = 160;
  expect(await waits()).toBe(true);
});

test('a pass gives way before it writes, and so does one that a checkpoint answers', async () => {
  const s = new Scenario(cluster, { app: configMap('app') });
  const seen: boolean[] = [];
  const giveWay = async () => void seen.push(Boolean(await s.get('configmaps/app')));
  const pass = async () => reconcileCluster(await s.fleet(), 'east', { giveWay });
  expect(await pass()).toMatchObject({ counts: { created: 2 }, problems: [] });
  expect([seen[0], seen.at(-1)]).toEqual([false, true]);
  await expect.poll(async () => (await pass()).isByCheckpoint).toBe(true);
  seen.length = 0;
  await pass();
  expect(seen).toContain(true);
});
