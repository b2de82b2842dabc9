import { randomBytes } from 'node:crypto';
import * as fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { type HistoryEntry, HistoryStore } from '../../lib/state/history.ts';
import { PauseStore, pauseOn } from '../../lib/state/pauses.ts';
import { ProjectStore } from '../../lib/state/projects.ts';
import { StateFolder } from '../../lib/state/sqlite/folder.ts';
import type { Table } from '../../lib/state/table.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { embeddedTable, stackTable } from './tables.ts';

const DAY = 86_400_000;

const entry = (project: string | undefined, at = Date.now()): HistoryEntry => ({
  at,
  kind: 'project',
  action: 'changed',
  project,
});
const skip = (ms: number) => vi.setSystemTime(Date.now() + ms);

afterEach(() => vi.useRealTimers());

describe.each<[string, () => Promise<Table>]>([
  ['SQLite', async () => embeddedTable()],
  ['DynamoDB', async () => (await stackTable()).table],
])('on %s', (_, open) => {
  test('history lists the newest first, by project, and nothing older than 90 days', async () => {
    const history = new HistoryStore(await open());
    const now = Date.now();
    await history.add([entry('pay', now - 90 * DAY - 1)]);
    await history.add([entry('pay', now - 89 * DAY)]);
    await history.add([entry('pay', now - 20 * DAY), entry('payroll', now - 20 * DAY)]);
    await history.add([entry('payroll', now - 2)]);
    await history.add([entry(undefined, now - 1)]);
    await history.amend('east', now, (entries) => [...entries, entry('pay', now)]);
    const ages = async (query = {}) => (await history.list(query)).map(({ at }) => now - at);
    expect(await ages()).toEqual([0, 1, 2, 20 * DAY, 20 * DAY, 89 * DAY]);
    expect(await ages({ project: 'pay' })).toEqual([0, 20 * DAY, 89 * DAY]);
    expect(await ages({ limit: 2 })).toEqual([0, 1]);
    expect(await ages({ project: 'pay', since: now - 21 * DAY })).toEqual([0, 20 * DAY]);
  });

  describe("a project's change", () => {
    const project = (id: string, size = '') => {
      return { id, origin: 'table', labels: {}, values: { size }, domains: {}, archived: false };
    };
    const change = (store: ProjectStore, id: string, size: string) =>
      store.change(
        { id, cause: 'updated' },
        () => project(id, size),
        (before) => [{ ...entry(id), changes: [{ field: 'size', old: before?.values.size, new: size }] }],
      );

    test('is in the history exactly once if it is stored, wherever its writer dies and whoever races it', async () => {
      const table = await open();
      const [reader, history] = [new ProjectStore(table), new HistoryStore(table)];
      /** Its first `writes` writes land. With `isReplyLost`, so does the one that fails. */
      const mortal = (writes: number, isReplyLost: boolean): ProjectStore => {
        const send = async <T>(write: () => Promise<T>): Promise<T> => {
          if (writes-- > 0) return write();
          if (writes === -1 && isReplyLost) await write();
          throw new Error('dead');
        };
        const put: Table['put'] = (...call) => send(() => table.put(...call));
        return new ProjectStore({ ...table, put, update: (...call) => send(() => table.update(...call)) }, false);
      };
      const died = (error: Error) => expect(error.message).toBe('dead');
      const rounds = fc.array(fc.tuple(fc.nat(5), fc.boolean()), { minLength: 1, maxLength: 3 });
      let count = 0;
      for (const writers of await fc.sample(rounds, { seed: 16, numRuns: 30 })) {
        const racing = writers.map(async ([writes, isReplyLost]) => {
          const store = mortal(writes, isReplyLost);
          await change(store, 'pay', String(++count));
          await store.moveToHistory('pay');
        });
        await Promise.all(racing.map((each) => each.catch(died)));
        // Whoever writes without reading must leave what is pending.
        const stored = await reader.get('pay');
        if (stored && count % 3 === 0) await reader.put({ ...stored, version: stored.version + 1 }, 'updated');

        for (const only of ['pay', undefined]) {
          const entries = await history.list({ project: only }, await reader.pendingHistory(only));
          const earlier = new Map(entries.map(({ changes }) => [changes?.[0]?.new, changes?.[0]?.old]));
          let length = 0;
          for (let size: unknown = stored?.values.size; size !== undefined; size = earlier.get(size as string)) {
            expect(earlier.has(size as string)).toBe(true);
            length++;
          }
          expect(entries).toHaveLength(length);
        }
      }
      await reader.moveToHistory('pay');
      expect(await reader.pendingHistory()).toEqual([]);
      expect((await history.list()).length).toBeGreaterThan(20);
    });

    test("leaves no digest of its values in the history's keys", async () => {
      const table = await open();
      const store = new ProjectStore(table);
      await change(store, 'pay', 'sesame');
      const digest = String((await table.get({ pk: 'projects', sk: 'pay' }))?.order).slice(-8);
      const put = vi.spyOn(table, 'put');
      await store.moveToHistory('pay');
      expect(put.mock.calls.map(([{ sk }]) => sk.includes(digest))).toEqual([false]);
    });

    test('fits with its entry into one item, though both are as large as they can be', async () => {
      const store = new ProjectStore(await open());
      for (const _ of [1, 2, 3]) await change(store, 'big', randomBytes(48 * 1024).toString('base64'));
      expect(await store.pendingHistory()).toHaveLength(1);
    });
  });

  test('a pause replaces its like, is ended only by a scope that takes it in, and runs out', async () => {
    const pauses = new PauseStore(await open());
    const put = (scope: object, ms: number) =>
      pauses.put({ ...scope, since: Date.now(), until: Date.now() + ms, reason: String(ms), by: 'ann' });
    const reasonOn = async (domain: string) =>
      pauseOn(await pauses.list(), { project: 'pay', domain, cluster: 'east' })?.reason;
    await put({ project: 'pay' }, 500_000);
    await Promise.all([
      put({ project: 'pay' }, 60_000),
      put({ project: 'pay', domain: 'dev' }, 120_000),
      put({ project: 'pay', cluster: 'west' }, 180_000),
    ]);
    expect([await reasonOn('dev'), await reasonOn('prod')]).toEqual(['120000', '60000']);
    expect(await pauses.remove({ project: 'pay', domain: 'prod' })).toEqual([]);
    expect(await pauses.remove({ project: 'pay', cluster: 'west' })).toMatchObject([{ reason: '180000' }]);
    skip(61_000);
    expect([await reasonOn('dev'), await reasonOn('prod')]).toEqual(['120000', undefined]);
  });
});

test('embedded state removes expired history when a writer opens it, and nothing else', async () => {
  const folder = writeWorkspace({});
  const table = embeddedTable(undefined, folder);
  await table.put({ pk: 'other', sk: 'set', names: new Set(['expiresAt', '1']), text: '["expiresAt",1]' });
  await new HistoryStore(table).add([entry('old')]);
  skip(50 * DAY);
  await new HistoryStore(table).add([entry('new')]);
  skip(41 * DAY);
  const keys = (readOnly: boolean) => {
    using state = new StateFolder(folder, readOnly);
    return state.use((file) => file.all().map(({ sk }) => sk.split('/')[0])).sort();
  };
  expect(keys(true)).toEqual(['digest', 'new', 'old', 'set']);
  expect(keys(false)).toEqual(['digest', 'new', 'set']);
});
