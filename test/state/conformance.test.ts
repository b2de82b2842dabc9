import { randomBytes, randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { type Chaos, chaosFrom } from '../../lib/base/chaos.ts';
import { Documents } from '../../lib/state/documents.ts';
import { Lease, LeaseLostError } from '../../lib/state/lease.ts';
import { Ledger } from '../../lib/state/ledger.ts';
import { LONGEST_WRITE_MS } from '../../lib/state/project-writes.ts';
import { ProjectStore } from '../../lib/state/projects.ts';
import type { ResourceSummary } from '../../lib/state/summary.ts';
import type { Condition, Key, Table } from '../../lib/state/table.ts';
import { embeddedTable, stackTable } from './tables.ts';

const KEY = { pk: 'p', sk: 's' };

function summary(owner: string, fields: Partial<ResourceSummary> = {}): [string, ResourceSummary] {
  return [owner, { owner, state: 'ready', since: 0, features: {}, objects: [], drifts: [], ...fields }];
}

async function loaded(table: Table) {
  const ledger = new Ledger(table, 'east');
  await ledger.load();
  return ledger;
}

describe.each<[string, (chaos?: Chaos) => Promise<Table>]>([
  ['SQLite', async (chaos) => embeddedTable(chaos)],
  ['DynamoDB', async (chaos) => (await stackTable(chaos)).table],
])('on %s', (_, open) => {
  describe('the table', () => {
    test('gives back each type of attribute, and replaces and deletes whole items', async () => {
      const table = await open();
      const item = { ...KEY, text: 'né\n"😀', empty: '', number: -1.5, time: Date.now(), set: new Set(['a', 'b']) };
      await table.put({ ...item, bytes: Uint8Array.of(9, 0, 255).subarray(1), absent: undefined });
      const { bytes, ...stored } = (await table.get(KEY)) ?? {};
      expect(stored).toStrictEqual(item);
      expect([...(bytes as Uint8Array)]).toEqual([0, 255]);
      await table.put(KEY);
      expect(await table.get(KEY)).toStrictEqual(KEY);
      await table.delete(KEY);
      await table.delete(KEY);
      expect(await table.get(KEY)).toBeUndefined();
    });

    test('lists one partition in order, and takes a prefix literally', async () => {
      const table = await open();
      for (const sk of ['b', 'a/😀', 'a/1', 'a0', 'A/1', 'a%', '10', '9']) await table.put({ pk: 'p', sk });
      await table.put({ pk: 'p2', sk: 'a/2' });
      const keys = async (prefix?: string) => (await table.query('p', prefix)).map(({ sk }) => sk);
      expect(await keys()).toEqual(['10', '9', 'A/1', 'a%', 'a/1', 'a/😀', 'a0', 'b']);
      expect([await keys('a/'), await keys('a%'), await keys('c')]).toEqual([['a/1', 'a/😀'], ['a%'], []]);
    });

    test('lists more than fits into one reply', async () => {
      const table = await open();
      for (const sk of 'abcde') await table.put({ pk: 'p', sk, data: new Uint8Array(380_000) });
      expect((await table.query('p')).map(({ sk }) => sk).join('')).toBe('abcde');
      const page = async (after: string, limit: number) =>
        (await table.query('p', undefined, { after, limit })).map(({ sk }) => sk).join('');
      const pages = [page('', 1), page('a', 2), page('a0', 9), page('', 4), page('e', 1)];
      expect(await Promise.all(pages)).toEqual(['a', 'bc', 'bcde', 'abcd', '']);
    });

    test('writes only if one of the conditions holds', async () => {
      const table = await open();
      const cases: [Condition[], boolean][] = [
        [[], true],
        [[['none', 'absent']], true],
        [[['n', 'absent']], false],
        [[['n', '=', 9]], true],
        [[['n', '=', '9']], false],
        [[['n', '<', 9]], false],
        [[['n', '<', 10]], true],
        [[['n', '<', '99']], false],
        [[['n', '<=', 9]], true],
        [[['n', '<=', 8]], false],
        [[['s', '<', '10']], false],
        [[['s', '<=', '90']], true],
        [[['none', '<', 1]], false],
        [
          [
            ['n', '=', 1],
            ['s', '=', '9'],
          ],
          true,
        ],
      ];
      for (const [ifAny, holds] of cases) {
        const item = { ...KEY, n: 9, s: '9' };
        await table.put(item);
        const put = await table.put({ ...item, put: 1 }, ifAny);
        const updated = await table.update(KEY, { set: { updated: 1 } }, ifAny);
        const expected = holds ? { ...item, put: 1, updated: 1 } : undefined;
        expect([put, updated, await table.get(KEY)], ifAny.join()).toEqual([holds, expected, expected ?? item]);
      }
      expect(await table.update({ pk: 'no', sk: 'no' }, { set: { n: 1 } }, [['n', '=', 1]])).toBeUndefined();
      expect(await table.query('no')).toEqual([]);
    });

    test('creates an item by updating it, and drops a set that is empty', async () => {
      const table = await open();
      const [ab, bc] = [new Set('ab'), new Set('bc')];
      await table.update(KEY, { set: { a: 1, b: 'x' }, defaults: { first: 1 }, add: { n: 2, set: ab } });
      expect(
        await table.update(KEY, { set: { a: 2 }, defaults: { first: 2 }, add: { n: 3, set: bc }, remove: ['b'] }),
      ).toEqual({ ...KEY, a: 2, first: 1, n: 5, set: new Set('abc') });
      expect((await table.update(KEY, { subtract: { set: ab } }))?.set).toEqual(new Set('c'));
      expect(await table.update(KEY, { subtract: { set: bc, none: ab } })).toStrictEqual({
        ...KEY,
        a: 2,
        first: 1,
        n: 5,
      });
    });

    test('lets one of many racers win, and loses no addition or change', async () => {
      const table = await open();
      const documents = new Documents(table, { format: 1, schema: z.number() });
      const racers = Array.from({ length: 8 }, async (_, racer) => {
        const won = await table.put({ pk: 'prize', sk: 'prize', racer }, [['racer', 'absent']]);
        await table.update({ pk: 'sum', sk: 'sum' }, { add: { n: 1 } });
        await documents.change(KEY, (count = 0) => count + 1);
        return won ? [racer] : [];
      });
      expect((await Promise.all(racers)).flat()).toEqual([(await table.query('prize'))[0]?.racer]);
      expect([(await table.query('sum'))[0]?.n, (await documents.get(KEY))?.value]).toEqual([8, 8]);
    });
  });

  describe('the ledger', () => {
    test('holds an owner with far more objects than fit into one item, and gives the room back', async () => {
      const table = await open();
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
      const table = await open();
      const warm = await loaded(table);
      await warm.save(new Map([summary('tenant/a/dev')]));
      const [get, query] = [vi.spyOn(table, 'get'), vi.spyOn(table, 'query')];
      await warm.load();
      expect([get.mock.calls.length, query.mock.calls.length]).toEqual([1, 0]);
      await (await loaded(table)).save(new Map([summary('tenant/b/dev')]));
      await warm.load();
      expect(warm.summaries).toHaveLength(2);
    });

    test('takes from a warm one only what nobody has written since', async () => {
      const table = await open();
      const warm = await loaded(table);
      await warm.save(new Map([summary('tenant/a/x')]));
      const read = async () => {
        const ledger = new Ledger(table, 'east', undefined, warm);
        await ledger.load(['tenant/a/x']);
        return ledger.summaries[0];
      };
      expect(await read()).toBe(warm.summaries[0]);
      await (await loaded(table)).save(new Map([summary('tenant/a/x', { state: 'failed' })]));
      expect([(await read())?.state, warm.summaries[0]?.state]).toEqual(['failed', 'ready']);
    });

    test("keeps a newer project's summary from a slower writer, and takes the rest", async () => {
      const table = await open();
      const [slow, fast] = [await loaded(table), await loaded(table)];
      await fast.save(new Map([summary('tenant/a/dev', { version: 2 })]));
      await slow.save(new Map([summary('tenant/a/dev', { version: 1 }), summary('tenant/a/prod', { version: 1 })]), 1);
      expect((await loaded(table)).summaries.map(({ version }) => version)).toEqual([2, 1]);
    });

    test('refuses a writer whose lease has passed to another', async () => {
      const table = await open();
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
      const table = await open();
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
      const table = await open();
      let isStalled = false;
      const stalling: Table = {
        ...table,
        update: (...call) => (isStalled ? Promise.reject(new Error('stalled')) : table.update(...call)),
      };
      const stalled = await Lease.acquire(stalling, 'east', { lifeMs: 100 });
      isStalled = true;
      await expect.poll(() => Lease.acquire(table, 'east')).toBeDefined();
      isStalled = false;
      expect(await stalled?.renew()).toBe(false);
      expect(stalled?.signal.aborted).toBe(true);
      await stalled?.release();
      expect(await Lease.acquire(table, 'east')).toBeUndefined();
    });

    test('that has run out is never renewed, though nobody else has taken it', async () => {
      const table = await open();
      const lease = await Lease.acquire(table, 'east');
      const stored = await table.get({ pk: 'lease/east', sk: 'lease' });
      using _clock = vi.spyOn(Date, 'now').mockReturnValue(Number(stored?.expires) + 1);
      expect(await lease?.renew()).toBe(false);
      expect(lease?.signal.reason.message).toContain('its lease ran out');
      expect(await table.get({ pk: 'lease/east', sk: 'lease' })).toEqual(stored);
      await lease?.release();
    });

    test('renews itself', async () => {
      const table = await open();
      // The clock moves only when told to, so that a busy machine cannot make the lease run out.
      using clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now());
      const lease = await Lease.acquire(table, 'east', { lifeMs: 200 });
      const expiry = async () => Number((await table.get({ pk: 'lease/east', sk: 'lease' }))?.expires);
      const first = await expiry();
      for (const later of [150, 300]) {
        clock.mockReturnValue(first - 200 + later);
        await expect.poll(expiry).toBe(first + later);
        expect(await lease?.renew()).toBe(true);
      }
      await lease?.release();
    });
  });

  test('project changes end the same in any order: the newest wins, and archiving wins a tie', async () => {
    const store = new ProjectStore(await open());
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

  describe("the projects, listed by a tick's version", () => {
    const project = (id: string, version = 1) => {
      return { id, origin: 'table', labels: {}, values: {}, domains: {}, archived: false, version };
    };
    /** As 0.1.0 writes it, and as a copy from a backup does. */
    const uncounted = (table: Table, id: string, version: number) =>
      table.put({ pk: 'projects', sk: id, order: '0', project: JSON.stringify(project(id, version)) });

    test('cost one read while they are unchanged, tick after tick, and all once after a change', async () => {
      const table = await open();
      const other = new ProjectStore(table);
      await other.putAll([project('a'), project('b')], 'created');
      const spied = { ...table, get: vi.fn(table.get), query: vi.fn(table.query) };
      const warm = new ProjectStore(spied);
      for (const tick of '123') expect(await warm.list(await other.versionAt(tick))).toHaveLength(2);
      expect([spied.get.mock.calls.length, spied.query.mock.calls.length]).toEqual([3, 1]);
      const version = await other.versionAt('4');
      await other.change({ id: 'c', cause: 'created' }, () => project('c'));
      for (let pass = 0; pass < 3; pass++) expect(await warm.list(version)).toHaveLength(3);
      expect(spied.query).toHaveBeenCalledTimes(2);
    });

    test('are never stale, wherever a writer dies, and whoever wrote before the tick', async () => {
      const table = await open();
      const [warm, truth] = [new ProjectStore(table), new ProjectStore(table)];
      const step = fc.record({
        id: fc.constantFrom('a', 'b'),
        act: fc.constantFrom('put', 'change', 'putAll', 'old release', 'restore', 'lose the count', 'wait'),
        /** How many of its three writes land. */
        writes: fc.nat(3),
      });
      let now = Date.now();
      using _clock = vi.spyOn(Date, 'now').mockImplementation(() => now);
      let version = await truth.versionAt('first');
      const check = async () => expect(await warm.list(version)).toEqual(await truth.list());
      const take = async ({ id, act, writes }: { id: string; act: string; writes: number }) => {
        now += 1;
        const mortal = async <T>(write: () => Promise<T>): Promise<T> => {
          if (writes-- <= 0) throw new Error('dead');
          const result = await write();
          await check();
          return result;
        };
        const writer = new ProjectStore({
          ...table,
          put: (...call) => mortal(() => table.put(...call)),
          update: (...call) => mortal(() => table.update(...call)),
        });
        const died = (error: Error) => expect(error.message).toBe('dead');
        if (act === 'put') await writer.put(project(id, now), 'updated').catch(died);
        else if (act === 'change') await writer.change({ id, cause: 'updated' }, () => project(id)).catch(died);
        else if (act === 'putAll') await writer.putAll([project(id, now)], 'updated');
        else if (act === 'wait') now += LONGEST_WRITE_MS + 1;
        else {
          if (act === 'lose the count') await table.delete({ pk: 'project-writes', sk: 'head' });
          await uncounted(table, id, act === 'restore' ? writes : now);
          version = await truth.versionAt(String(now));
        }
        await check();
      };
      for (const each of await fc.sample(step, { seed: 18, numRuns: 80 })) await take(each);
    });

    test('are cheap again once a writer that died is forgotten', async () => {
      const table = await open();
      const dying = new ProjectStore({
        ...table,
        update: (key, ...rest) =>
          key.pk === 'projects' ? Promise.reject(new Error('dead')) : table.update(key, ...rest),
      });
      expect(await dying.putAll([project('a')], 'created')).toMatchObject([{ status: 'rejected' }]);
      const store = new ProjectStore(table);
      const version = await store.versionAt('1');
      const query = vi.spyOn(table, 'query');
      for (let pass = 0; pass < 2; pass++) await store.list(version);
      using _clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + LONGEST_WRITE_MS + 1);
      for (let pass = 0; pass < 3; pass++) await store.list(version);
      expect(query).toHaveBeenCalledTimes(3);
      await store.put(project('b'), 'created');
      expect(await table.get({ pk: 'project-writes', sk: 'head' })).not.toHaveProperty('writers');
    });
  });

  describe('a record', () => {
    const project = { id: 'a', origin: 'table', labels: {}, values: {}, domains: {}, archived: false, version: 1 };

    test.each<[Key, (table: Table) => Promise<unknown>]>([
      [{ pk: 'projects', sk: 'a' }, (table) => new ProjectStore(table).list()],
      [{ pk: 'project-writes', sk: 'head' }, (table) => new ProjectStore(table).list({ digest: '', tick: '' })],
      [{ pk: 'ledger/east', sk: 'head' }, loaded],
      [{ pk: 'ledger/east', sk: 'bucket/1' }, loaded],
      [{ pk: 'lease/east', sk: 'lease' }, (table) => Lease.acquire(table, 'east')],
    ])('of a newer format is refused clearly: %o', async (key, read) => {
      const table = await open();
      await table.put({ ...key, format: 9, stamp: 's', overflow: 0 });
      await expect(read(table)).rejects.toThrow(/format 9.*upgrade kubestamp/);
      await expect(read(table)).rejects.toThrow(table.name);
      expect(await table.get(key)).toMatchObject({ format: 9 });
    });

    test('has the format of its own kind', async () => {
      const table = await open();
      const later = new Documents(table, { format: 2, schema: z.string() });
      await later.change(KEY, () => 'new');
      await new ProjectStore(table).put(project, 'created');
      expect((await later.get(KEY))?.value).toBe('new');
      await expect(new Documents(table, { format: 1, schema: z.string() }).get(KEY)).rejects.toThrow(/format 2/);
      expect(await table.query('projects')).toMatchObject([{ format: 1 }]);
    });

    test('keeps the fields that its schema does not know', async () => {
      const table = await open();
      const [owner, known] = summary('tenant/a/dev');
      await (await loaded(table)).save(new Map([[owner, { ...known, later: 1 } as ResourceSummary]]));
      await (await loaded(table)).save(new Map([summary('tenant/a/prod')]));
      await new ProjectStore(table).put({ ...project, later: 2 }, 'created');
      expect((await loaded(table)).summaries[0]).toEqual({ ...known, later: 1 });
      expect(await new ProjectStore(table).list()).toEqual([{ ...project, later: 2 }]);
    });

    test('that breaks its schema is neither stored nor read', async () => {
      const table = await open();
      const store = new ProjectStore(table);
      const naming = { ...project, values: { token: { env: 'TOKEN' } } };
      await expect(store.put(naming, 'created')).rejects.toThrow(/token/);
      expect(await store.list()).toEqual([]);
      await table.put({ pk: 'projects', sk: 'a', project: JSON.stringify(naming) });
      await expect(store.get('a')).rejects.toThrow(`"projects a" of ${table.name} is damaged (values.token: `);
    });

    test('of the ledger is checked down to its objects, and a long one comes back whole', async () => {
      const table = await open();
      await (await loaded(table)).save(new Map(Array.from({ length: 40 }, (_, n) => summary(`tenant/a/d${n}`))));
      expect((await loaded(table)).summaries).toHaveLength(40);
      await (await loaded(table)).save(new Map([summary('tenant/b/dev', { objects: [{ kind: 'Secret' } as never] })]));
      await expect(loaded(table)).rejects.toThrow('is damaged (summaries.0.objects.0.apiVersion: ');
    });

    test('that has lost its overflow is damaged', async () => {
      const table = await open();
      const documents = new Documents(table, { format: 1, schema: z.string() });
      await documents.change(KEY, () => randomBytes(400_000).toString('base64'));
      for (const chunk of await table.query(`overflow/${KEY.pk}`)) await table.delete(chunk);
      await expect(documents.get(KEY)).rejects.toThrow(/is damaged.*delete it/);
    });
  });

  test('chaos fails some writes before they land and some after', async () => {
    const draws = [0.1, 0.2, 0.9];
    const table = await open(chaosFrom('0.3', () => draws.shift() ?? 1));
    const results = await Promise.allSettled(['a', 'b', 'c'].map((sk) => table.put({ pk: 'x', sk })));
    expect(results.map(({ status }) => status)).toEqual(['rejected', 'rejected', 'fulfilled']);
    expect((await table.query('x')).map(({ sk }) => sk)).toEqual(['b', 'c']);
    expect(() => chaosFrom('30%')).toThrow(/CHAOS_RATIO/);
  });
});
