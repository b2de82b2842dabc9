import { randomBytes } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { messageOf } from '../../lib/base/errors.ts';
import { Documents } from '../../lib/state/documents.ts';
import { StateFolder } from '../../lib/state/sqlite/folder.ts';
import type { Item } from '../../lib/state/table.ts';
import { start } from '../../scripts/local/process.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { flipped } from './commands.ts';
import { embeddedTable } from './tables.ts';

/** Enough for trees of two levels, and with an item that spans pages. */
const ITEMS: Item[] = [
  ...Array.from({ length: 120 }, (_, n) => ({ pk: 'projects', sk: `a-project-with-a-long-name-${100 + n}`, n })),
  { pk: 'projects', sk: 'large', text: 'x'.repeat(6000) },
];

async function filled(): Promise<{ folder: string; path: string }> {
  // With a fixed key, each run has the same bytes in the same places.
  const folder = join(writeWorkspace({ 'state/key': 'a'.repeat(72) }), 'state');
  using state = new StateFolder(folder);
  await state.write((file) =>
    [...ITEMS, { pk: 'gone', sk: 'gone', text: 'y'.repeat(9000) }].map((item) => file.put(item)),
  );
  await state.write((file) => file.delete({ pk: 'gone', sk: 'gone' }));
  return { folder, path: join(folder, 'state.db') };
}

/** `intact`, or the message. */
function outcomeIn(folder: string, readOnly = false): string {
  try {
    using state = new StateFolder(folder, readOnly);
    if (!readOnly) state.use((file) => file.write(() => file.delete({ pk: 'none', sk: 'none' })));
    const found = state.use((file) => [file.query('projects', ''), ITEMS.map((item) => file.get(item))]);
    return JSON.stringify(found) === JSON.stringify([ITEMS, ITEMS]) ? 'intact' : 'silently changed';
  } catch (error) {
    return messageOf(error);
  }
}

function startWriter(folder: string, rounds: number) {
  const writer = start(process.execPath, [join(import.meta.dirname, 'writer.ts'), folder, String(rounds)]);
  onTestFinished(() => void writer.child.kill('SIGKILL'));
  return writer;
}

describe('several processes', () => {
  test('that start at once agree on the key and on a winner, and lose no change', async () => {
    const folder = join(writeWorkspace({}), 'state');
    const results = await Promise.all([1, 2, 3].map(() => startWriter(folder, 40).finished));
    expect(results.map(({ stderr }) => stderr).sort()).toEqual(['', '', 'won\n']);
    expect(new Set(results.map(({ stdout }) => stdout.split('\n')[0])).size).toBe(1);
    const table = embeddedTable(undefined, folder);
    const documents = new Documents(table, { format: 1, schema: z.number() });
    expect((await documents.get({ pk: 'count', sk: 'document' }))?.value).toBe(120);
    expect((await table.get({ pk: 'count', sk: 'item' }))?.n).toBe(120);
  });

  test('are not held up by one that was killed, and find all that it had stored', async () => {
    const folder = writeWorkspace({});
    const writer = startWriter(folder, 100_000);
    await expect.poll(() => writer.output.stdout).toContain('\n20\n');
    writer.child.kill('SIGKILL');
    const stored = Number((await writer.finished).stdout.trim().split('\n').at(-1));
    for (const name of readdirSync(folder)) expect(statSync(join(folder, name)).mode & 0o777, name).toBe(0o600);
    const counted = await embeddedTable(undefined, folder).update({ pk: 'count', sk: 'item' }, { add: { n: 1 } });
    expect(counted?.n).toBeGreaterThan(stored);
    // SQLite takes damage in its log for the log's end, so nothing that was reported as stored may be only there.
    expect(statSync(join(folder, 'state.db-wal')).size).toBe(0);
  });
});

describe('damage', () => {
  test('of any one byte is reported, or changes nothing', async () => {
    const { folder, path } = await filled();
    const bytes = readFileSync(path);
    const anywhere = await fc.sample(fc.noBias(fc.nat(bytes.length - 1)), { seed: 13, numRuns: 400 });
    // The headers of the file and of each page say where the rows are, and how many.
    const headers = [...bytes.keys()].filter((at) => at < 116 || at % 4096 < 16);
    const masks = await fc.sample(fc.noBias(fc.integer({ min: 1, max: 255 })), { seed: 13, numRuns: 97 });
    let damaged = 0;
    for (const at of [...headers, ...anywhere]) {
      writeFileSync(path, flipped(bytes, at, masks[at % masks.length] ?? 1));
      const outcome = outcomeIn(folder, at % 2 === 1);
      if (outcome === 'intact') continue;
      expect(outcome, `byte ${at}`).toMatch(new RegExp(`^the state in ${folder} .*; .*restore.* backup`));
      damaged++;
    }
    expect(damaged).toBeGreaterThan(300);
  });

  test.each<[string, (bytes: Buffer) => Buffer]>([
    ['an empty file', (bytes) => bytes.subarray(0, 0)],
    ['half a file', (bytes) => bytes.subarray(0, bytes.length / 2)],
    ['a file that ends within its last record', (bytes) => bytes.subarray(0, bytes.lastIndexOf('xxx'))],
    ['garbage', () => Buffer.from('not a database. '.repeat(500))],
    ['an altered value', (bytes) => flipped(bytes, bytes.indexOf('["n",77]') + 5, 1)],
  ])('such as %s is reported, and left as it is', async (_, damage) => {
    const { folder, path } = await filled();
    const bytes = damage(readFileSync(path));
    writeFileSync(path, bytes);
    for (const readOnly of [true, false]) expect(outcomeIn(folder, readOnly)).toContain(`${folder} is damaged`);
    expect(readFileSync(path).equals(bytes)).toBe(true);
  });

  test('that comes while the state is open is found too', async () => {
    const { folder, path } = await filled();
    const table = embeddedTable(undefined, folder);
    using intruder = new DatabaseSync(path);
    intruder.exec("UPDATE items SET json = '[]' WHERE sk = 'large'");
    await expect(table.query('projects')).rejects.toThrow(/is damaged \(a record does not match/);
    intruder.exec("DELETE FROM items WHERE sk = 'large'");
    vi.setSystemTime(Date.now() + 3600_000);
    onTestFinished(() => void vi.useRealTimers());
    await expect(table.query('projects')).rejects.toThrow(/is damaged \(a record is missing/);
  });

  test('to the key is reported, and moving it away gives a new one', async () => {
    const { folder } = await filled();
    const key = readFileSync(join(folder, 'key'), 'utf8');
    writeFileSync(join(folder, 'key'), (key.startsWith('0') ? '1' : '0') + key.slice(1));
    expect(outcomeIn(folder)).toContain(`has a damaged key; restore ${folder}/key`);
    rmSync(join(folder, 'key'));
    expect([outcomeIn(folder, true), existsSync(join(folder, 'key'))]).toEqual(['intact', false]);
    expect([outcomeIn(folder), outcomeIn(folder), existsSync(join(folder, 'key'))]).toEqual(['intact', 'intact', true]);
  });
});

test('a file of a newer format is refused, and left as it is', async () => {
  const { folder, path } = await filled();
  {
    using later = new DatabaseSync(path);
    later.exec('PRAGMA user_version = 3; DROP TABLE total');
  }
  const bytes = readFileSync(path);
  expect(outcomeIn(folder)).toMatch(new RegExp(`^the state in ${folder} .*format 3.*upgrade kubestamp`));
  expect(readFileSync(path).equals(bytes)).toBe(true);
});

test('a write that finds no room fails plainly, and the next works once there is some', async () => {
  const { folder } = await filled();
  const exec = vi.spyOn(DatabaseSync.prototype, 'exec');
  const table = embeddedTable(undefined, folder);
  const connection = exec.mock.contexts[0] as DatabaseSync;
  exec.mockRestore();
  const item = { pk: 'projects', sk: 'large', data: randomBytes(100_000) };
  connection.exec('PRAGMA max_page_count = 1');
  await expect(table.put(item)).rejects.toThrow(`the state in ${folder} is on a disk that is full`);
  expect(outcomeIn(folder)).toBe('intact');
  connection.exec('PRAGMA max_page_count = 1000');
  expect(await table.put(item)).toBe(true);
});

describe('a folder that is in use', () => {
  test('is written again, with its key, if it is deleted', async () => {
    const { folder } = await filled();
    using state = new StateFolder(folder);
    const key = readFileSync(join(folder, 'key'), 'utf8');
    rmSync(folder, { recursive: true });
    await state.write((file) => file.put({ pk: 'after', sk: 'after' }));
    expect([outcomeIn(folder, true), readFileSync(join(folder, 'key'), 'utf8')]).toEqual(['intact', key]);
  });

  test('is not written again with a record missing', async () => {
    const { folder, path } = await filled();
    const table = embeddedTable(undefined, folder);
    using intruder = new DatabaseSync(path);
    intruder.exec("DELETE FROM items WHERE sk = 'large'");
    rmSync(folder, { recursive: true });
    await expect(table.query('projects')).rejects.toThrow(/a record is missing/);
    expect(existsSync(folder)).toBe(false);
  });

  test('is not written again in place of a workspace that is missing for a moment', async () => {
    const { folder } = await filled();
    const table = embeddedTable(undefined, folder);
    rmSync(join(folder, '..'), { recursive: true });
    expect(await table.query('projects')).toEqual(ITEMS);
    expect(existsSync(join(folder, '..'))).toBe(false);
  });

  test('is not exchanged for another in silence', async () => {
    const [{ folder }, other] = [await filled(), writeWorkspace({})];
    const table = embeddedTable(undefined, folder);
    await embeddedTable(undefined, other).put({ pk: 'projects', sk: 'other' });
    rmSync(folder, { recursive: true });
    cpSync(other, folder, { recursive: true });
    await expect(table.query('projects')).rejects.toThrow(/was replaced while in use.*--state/);
    expect(await table.query('projects')).toEqual([{ pk: 'projects', sk: 'other' }]);
  });
});

test('a reader sees state that is made after it has begun', async () => {
  const folder = join(writeWorkspace({}), 'state');
  using reader = new StateFolder(folder, true);
  expect([reader.use((file) => file.all()), existsSync(folder)]).toEqual([[], false]);
  await embeddedTable(undefined, folder).put({ pk: 'a', sk: 'a' });
  expect(reader.use((file) => file.query('a', ''))).toHaveLength(1);
});
