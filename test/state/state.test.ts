import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Chaos, chaosFrom, noChaos } from '../../lib/base/chaos.ts';
import { Documents } from '../../lib/state/documents.ts';
import { Lease, LeaseLostError } from '../../lib/state/lease.ts';
import { Ledger } from '../../lib/state/ledger.ts';
import { ProjectStore } from '../../lib/state/projects.ts';
import { StateFolder } from '../../lib/state/sqlite/folder.ts';
import { sqliteTable } from '../../lib/state/sqlite/table.ts';
import type { ResourceSummary } from '../../lib/state/summary.ts';
import type { Table } from '../../lib/state/table.ts';
import { writeWorkspace } from '../support/workspace.ts';

function open(folder = writeWorkspace({}), chaos: Chaos = noChaos) {
  const state = new StateFolder(folder);
  onTestFinished(() => state[Symbol.dispose]());
  return { state, table: sqliteTable(state, chaos) };
}

function summary(owner: string, fields: Partial<ResourceSummary> = {}): [string, ResourceSummary] {
  return [owner, { owner, state: 'ready', since: 0, features: {}, objects: [], drifts: [], ...fields }];
}

async function loaded(table: Table) {
  const ledger = new Ledger(table, 'east');
  await ledger.load();
  return ledger;
}

describe('the ledger', () => {
  test('holds an owner with far more objects than fit into one item, and gives the room back', async () => {
    const { table } = open();
    const noise = (bytes: number) => randomBytes(bytes).toString('hex');
    const objects = Array.from({ length: 5000 }, () => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: noise(100), namespace: 'a' },
      profile: 'templates',
      feature: 'Resources' as const,
      origin: 'created' as const,
      wanted: noise(8),
      uid: randomUUID(),
      resourceVersion: '1',
      content: noise(8),
      ready: true,
    }));
    const ledger = await loaded(table);
    await ledger.save(new Map([summary('tenant/a/dev', { objects })]));
    expect((await loaded(table)).summaries[0]?.objects).toEqual(objects);
    expect((await table.query('overflow/ledger/east')).length).toBeGreaterThan(0);
    await ledger.save(new Map([summary('tenant/a/dev')]));
    expect(await table.query('overflow/ledger/east')).toEqual([]);
  });

  test("costs one read while it is unchanged, and sees another's write", async () => {
    const { table, state } = open();
    const warm = await loaded(table);
    await warm.save(new Map([summary('tenant/a/dev')]));
    const calls = vi.spyOn(state, 'use');
    await warm.load();
    expect(calls).toHaveBeenCalledOnce();
    await (await loaded(table)).save(new Map([summary('tenant/b/dev')]));
    await warm.load();
    expect(warm.summaries).toHaveLength(2);
  });

  test("keeps a newer project's summary from a slower writer, and takes the rest", async () => {
    const { table } = open();
    const [slow, fast] = [await loaded(table), await loaded(table)];
    await fast.save(new Map([summary('tenant/a/dev', { version: 2 })]));
    await slow.save(new Map([summary('tenant/a/dev', { version: 1 }), summary('tenant/a/prod', { version: 1 })]), 1);
    expect((await loaded(table)).summaries.map(({ version }) => version)).toEqual([2, 1]);
  });

  test('refuses a writer whose lease has passed to another', async () => {
    const { table } = open();
    const [stalled, successor] = [await loaded(table), await loaded(table)];
    await successor.save(new Map([summary('tenant/a/dev')]), 2);
    await expect(stalled.save(new Map([summary('tenant/a/dev', { state: 'failed' })]), 1)).rejects.toThrow(
      LeaseLostError,
    );
    expect((await loaded(table)).summaries[0]?.state).toBe('ready');
  });
});

describe('a lease', () => {
  test('goes to one of many, and to the next once it is released', async () => {
    const { table } = open();
    const [first, ...others] = (await Promise.all([1, 2, 3, 4].map(() => Lease.acquire(table, 'east')))).filter(
      Boolean,
    );
    expect(others).toEqual([]);
    await first?.release();
    const second = await Lease.acquire(table, 'east');
    expect(second?.epoch).toBe(2);
    await second?.release();
  });

  test('of a holder that stalls is lost, and its late release frees nothing', async () => {
    const { table, state } = open();
    let isStalled = false;
    const stalling = sqliteTable(state, (write) => (isStalled ? Promise.reject(new Error('stalled')) : write()));
    const stalled = await Lease.acquire(stalling, 'east', { lifeMs: 100 });
    isStalled = true;
    await expect.poll(() => Lease.acquire(table, 'east')).toBeDefined();
    isStalled = false;
    expect(await stalled?.renew()).toBe(false);
    expect(stalled?.signal.aborted).toBe(true);
    await stalled?.release();
    expect(await Lease.acquire(table, 'east')).toBeUndefined();
  });

  test('renews itself', async () => {
    const { table } = open();
    const lease = await Lease.acquire(table, 'east', { lifeMs: 200 });
    const expiry = async () => Number((await table.get({ pk: 'lease/east', sk: 'lease' }))?.expires);
    const first = await expiry();
    await expect.poll(expiry).toBeGreaterThan(first + 200);
    await lease?.release();
  });
});

test('project changes end the same in any order: the newest wins, and archiving wins a tie', async () => {
  const store = new ProjectStore(open().table);
  const change = fc.record({
    version: fc.nat(2),
    cause: fc.constantFrom('created', 'updated', 'archived'),
    n: fc.nat(2),
  });
  let count = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 5 }), async (changes) => {
      const id = `p${count++}`;
      const deliver = async (list: typeof changes) => {
        for (const { version, cause, n } of list) {
          await store.put(
            {
              id,
              origin: 'table',
              labels: {},
              values: { n: String(n) },
              domains: {},
              archived: cause === 'archived',
              version,
            },
            cause,
          );
        }
        return store.get(id);
      };
      const stored = await deliver(changes);
      const newest = changes.filter(({ version }) => changes.every((other) => other.version <= version));
      expect(stored).toMatchObject({
        version: newest[0]?.version,
        archived: newest.some(({ cause }) => cause === 'archived'),
      });
      expect(await deliver(changes.toReversed())).toEqual(stored);
    }),
    { seed: 11, numRuns: 40 },
  );
});

test('an item of a newer format is refused clearly', async () => {
  const { table } = open();
  await table.put({ pk: 'projects', sk: 'a', format: 2 });
  await expect(new ProjectStore(table).list()).rejects.toThrow(/format 2.*upgrade kubestamp/);
});

test('two users of one folder lose no change, and agree on the key', async () => {
  const folder = writeWorkspace({});
  const users = [open(folder), open(folder)];
  const key = { pk: 'counter', sk: 'counter' };
  const keys = users.map(({ state }) => state.key());
  await Promise.all(
    users.map(async ({ table }) => {
      for (let round = 0; round < 5; round++) {
        await new Documents(table).change<number>(key, (count = 0) => count + 1);
        await sleep(round * 15);
      }
    }),
  );
  expect(keys[0]).toBe(keys[1]);
  expect((await new Documents(open(folder).table).get(key))?.value).toBe(10);
});

test('chaos fails some writes before they land and some after', async () => {
  const draws = [0.1, 0.2, 0.9];
  const { table } = open(
    undefined,
    chaosFrom('0.3', () => draws.shift() ?? 1),
  );
  const results = await Promise.allSettled(['a', 'b', 'c'].map((sk) => table.put({ pk: 'x', sk })));
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'rejected', 'fulfilled']);
  expect((await table.query('x')).map(({ sk }) => sk)).toEqual(['b', 'c']);
  expect(() => chaosFrom('30%')).toThrow(/CHAOS_RATIO/);
});
