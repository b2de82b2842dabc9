import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { ClassicLevel } from 'classic-level';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { messageOf } from '../../lib/base/errors.ts';
import { totalsOf } from '../../lib/cli/output/totals.ts';
import { Fleet } from '../../lib/fleet/fleet.ts';
import { embeddedServices } from '../../lib/fleet/local.ts';
import { folderWorkspaces } from '../../lib/fleet/rollout/workspaces.ts';
import { syncFleet } from '../../lib/fleet/sync.ts';
import { stackServices } from '../../lib/stack/services.ts';
import { readLevelDb } from '../../lib/state/migration/leveldb.ts';
import { OutputStore } from '../../lib/state/outputs.ts';
import { StateFolder } from '../../lib/state/sqlite/folder.ts';
import type { Item } from '../../lib/state/table.ts';
import { isWrite } from '../../scripts/local/audit.ts';
import { startAws } from '../../scripts/local/aws.ts';
import { run, start } from '../../scripts/local/process.ts';
import { kubestamp } from '../support/cli.ts';
import { type Loose, requestsDuring, useCluster } from '../support/scenario.ts';
import { writeWorkspace } from '../support/workspace.ts';
import { contentsOf, cramped, flipped, makeReadOnly, unprivileged } from './commands.ts';
import { stackTable } from './tables.ts';

const cluster = useCluster({ audit: true });

const FIXTURES = join(import.meta.dirname, 'fixtures/0.1.0');
const WRITER = join(import.meta.dirname, 'writer.ts');
const PLURALS: Loose = {
  Namespace: 'namespaces',
  NetworkPolicy: 'networkpolicies',
  ResourceQuota: 'resourcequotas',
  Secret: 'secrets',
};

const fixture = (name: string) => JSON.parse(readFileSync(join(FIXTURES, name), 'utf8'));

function oldWorkspace(): { folder: string; state: string } {
  const folder = writeWorkspace({ kubeconfig: cluster.kubeconfig });
  execFileSync('tar', ['-xzf', join(FIXTURES, 'embedded.tar.gz'), '-C', folder]);
  return { folder, state: join(folder, '.kubestamp') };
}

/** All but what `writer.ts` and the key add. */
function itemsIn(folder: string, readOnly = true): Item[] {
  using state = new StateFolder(folder, readOnly);
  const items = state.use((file) => file.all()).filter(({ pk }) => !['key', 'prize', 'count'].includes(pk));
  return items.sort((a, b) => `${a.pk} ${a.sk}`.localeCompare(`${b.pk} ${b.sk}`));
}

const digestOf = (items: Item[]): string =>
  hash(
    'sha256',
    JSON.stringify(items, (_, value) =>
      value?.type === 'Buffer' ? hash('sha256', Buffer.from(value.data)) : value instanceof Set ? [...value] : value,
    ),
  );

/** What LevelDB's own library finds. */
async function entriesIn(folder: string): Promise<Map<string, string>> {
  const copy = writeWorkspace({});
  cpSync(folder, copy, { recursive: true });
  await using database = new ClassicLevel(copy);
  return new Map(await database.iterator().all());
}

/** Through etcd, as a backup is restored, because the API would give the objects new UIDs. */
async function restore(objects: Loose[]): Promise<void> {
  for (const { metadata, ...object } of objects) {
    const key = ['/registry', PLURALS[object.kind], metadata.namespace, metadata.name].filter(Boolean).join('/');
    const value = JSON.stringify({ ...object, metadata: { ...metadata, resourceVersion: undefined } });
    const body = JSON.stringify({ key: btoa(key), value: btoa(value) });
    expect((await fetch(`${cluster.etcd}/v3/kv/put`, { method: 'POST', body })).status).toBe(200);
  }
}

/** With the Secret deleted, only the stored output still has the password. */
async function expectToCarryOn(fleet: Fleet, name: string, unchanged: number): Promise<void> {
  const objects: Loose[] = fixture(`${name}-objects.json`);
  await restore(objects);
  const sync = async () => totalsOf(await syncFleet(fleet));
  const requests = await requestsDuring(cluster, async () =>
    expect(await sync()).toMatchObject({ unchanged, errors: [] }),
  );
  expect(requests.filter(isWrite)).toEqual([]);

  const path = `/api/v1/namespaces/vision-${name}/secrets/db`;
  await cluster.api('DELETE', path);
  expect(await sync()).toMatchObject({ repaired: 1, created: 0, updated: 0, deleted: 0, errors: [] });
  const before = objects.find(({ kind, metadata }) => kind === 'Secret' && metadata.namespace === `vision-${name}`);
  expect((await cluster.api('GET', path)).body.data).toEqual(before?.data);
  expect(await fleet.projects.list()).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ id: 'dormant', archived: true }),
      expect.objectContaining({ id: 'gone', deleted: { namespaces: false } }),
      expect.objectContaining({ id: 'vision', labels: { team: 'ml' }, values: { cpu: '8' } }),
    ]),
  );
}

describe('after an upgrade from 0.1.0, a pass writes nothing and a stored password is kept', () => {
  test('on embedded state', async () => {
    const { folder } = oldWorkspace();
    await using fleet = new Fleet(embeddedServices(folder, await folderWorkspaces(folder), false));
    expect(await fleet.statuses.list()).toMatchObject([{ cluster: 'east', counts: { unchanged: 12 } }]);
    const { table, digestKey } = fleet.services;
    const outputs = new OutputStore({ table, key: await digestKey(), cluster: 'east', narrow: true });
    const large = await outputs.find({ owner: 'tenant/bulky/embedded', profile: 'noise' });
    expect(large?.overflow).toBe(1);
    expect(JSON.stringify(large && outputs.open(large))).toContain(hash('sha256', '10599'));
    await expectToCarryOn(fleet, 'embedded', 12);
  });

  test('on a stack, whose items keep their attributes', async () => {
    const { secretPrefix, key, revision, items } = fixture('stack.json');
    const [aws, { client, TableName, endpoint }] = await Promise.all([startAws(), stackTable()]);
    onTestFinished(() => aws.stop());
    for (const [name, value] of Object.entries({ ...aws.env, AWS_ENDPOINT_URL_DYNAMODB: endpoint }))
      vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const item of items) {
      const Item = { ...item, ...(item.data && { data: { B: Buffer.from(item.data.B, 'base64') } }) };
      await client.send(new PutItemCommand({ TableName, Item }));
    }
    const [s3, secrets] = [new S3Client(aws.clientConfig), new SecretsManagerClient(aws.clientConfig)];
    await s3.send(new CreateBucketCommand({ Bucket: 'old' }));
    await s3.send(
      new PutObjectCommand({ Bucket: 'old', Key: revision.Key, Body: Buffer.from(revision.body, 'base64') }),
    );
    await secrets.send(new CreateSecretCommand({ Name: 'key', SecretString: key }));
    await secrets.send(
      new CreateSecretCommand({ Name: `${secretPrefix}clusters/east`, SecretString: cluster.kubeconfig }),
    );
    const names = { stage: 'local', table: TableName, bucket: 'old', bus: 'default', keySecret: 'key', secretPrefix };
    await using fleet = new Fleet(stackServices({ ...names, passQueue: '', provisionQueue: '', tickMs: 60_000 }));

    await expectToCarryOn(fleet, 'stack', 8);
    await fleet.projects.put({ ...(await fleet.projects.get('vision')), version: Date.now() }, 'updated');
    for (const item of items) {
      const now = await fleet.services.table.get({ pk: item.pk.S, sk: item.sk.S });
      expect([Object.keys(now ?? {}), now?.format]).toEqual([expect.arrayContaining(Object.keys(item)), 1]);
    }
  });
});

describe('the migration', () => {
  test('takes every item and the key, and leaves the old table as it is', async () => {
    const { state } = oldWorkspace();
    const [before, key] = [contentsOf(join(state, 'table')), readFileSync(join(state, 'key'), 'utf8')];
    const old = [...(await entriesIn(join(state, 'table')))].filter(([name]) => name.startsWith('item-'));
    const plain = (value: unknown) =>
      value instanceof Uint8Array
        ? Buffer.from(value).toString('base64')
        : value instanceof Set
          ? [...value]
          : String(value);
    const migrated = itemsIn(state, false).map((item) =>
      Object.entries(item).map(([name, value]) => [name, plain(value)]),
    );
    const expected = old.map(([, json]) =>
      Object.entries<Loose>(JSON.parse(json)).map(([name, typed]) => [name, Object.values(typed)[0]]),
    );
    expect(new Set(migrated.map(Object.fromEntries))).toEqual(new Set(expected.map(Object.fromEntries)));
    using again = new StateFolder(state);
    expect([again.key(), contentsOf(join(state, 'table'))]).toEqual([key, before]);
  });

  test('is not needed to read, and happens wherever --state points', async () => {
    const [{ folder }, { state }] = [oldWorkspace(), oldWorkspace()];
    await makeReadOnly(folder);
    const before = contentsOf(folder);
    const json = async (...args: string[]) => JSON.parse((await unprivileged('-C', folder, '--json', ...args)).stdout);
    const listed = await json('project', 'list');
    expect(listed.map(({ id }: Loose) => id)).toEqual(['own', 'bulky', 'dormant', 'late', 'vision']);
    expect((await json('status')).owners).toContainEqual(expect.objectContaining({ project: 'vision', objects: 4 }));
    expect(await json('plan', '--project', 'vision')).toMatchObject({ errors: [] });
    expect(contentsOf(folder)).toEqual(before);

    expect(await json('project', 'archive', 'late', '--state', state)).toEqual({ id: 'late', archived: true });
    expect(await json('project', 'list', '--state', state)).toEqual(listed.with(3, { ...listed[3], archived: true }));
  });

  test('is made once by commands that start together', async () => {
    const { state } = oldWorkspace();
    const before = digestOf(itemsIn(state));
    const results = await Promise.all([1, 2, 3].map(() => run(process.execPath, [WRITER, state, '5'])));
    expect(results.map(({ stderr }) => stderr).sort()).toEqual(['', '', 'won\n']);
    expect(results.map(({ stdout }) => stdout).join('')).toContain('\n15\n');
    expect(digestOf(itemsIn(state))).toBe(before);
  });

  test('can be killed after any of its steps', async () => {
    const before = digestOf(itemsIn(oldWorkspace().state));
    // Kills the process once it has written the file, or inside the transaction that fills the new table.
    const killer = (step: string) =>
      `data:text/javascript,${encodeURIComponent(`
      import fs from 'node:fs';
      import { syncBuiltinESMExports } from 'node:module';
      import { DatabaseSync } from 'node:sqlite';
      for (const [owner, name] of [[fs, 'writeFileSync'], [fs, 'renameSync'], [DatabaseSync.prototype, 'exec']]) {
        const real = owner[name];
        owner[name] = function (...args) {
          real.apply(this, args);
          if ((name + ' ' + args[0]).match(${JSON.stringify(step)})) process.kill(process.pid, 'SIGKILL');
        };
      }
      syncBuiltinESMExports();`)}`;
    for (const step of ['writeFileSync .*db.new', 'CREATE TABLE', '= WAL', 'CURRENT', 'renameSync', 'MIGRATED']) {
      const { state } = oldWorkspace();
      expect((await run(process.execPath, ['--import', killer(step), WRITER, state, '1'])).status, step).toBeNull();
      expect([digestOf(itemsIn(state)), digestOf(itemsIn(state, false))], step).toEqual([before, before]);
    }
  });

  test('leaves the old state in force if the disk is full', async () => {
    const { folder, state } = oldWorkspace();
    const before = digestOf(itemsIn(state));
    expect(await cramped(100, '-C', folder, 'project', 'archive', 'late')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('make room'),
    });
    await using lock = new ClassicLevel(join(state, 'lock'));
    await lock.open();
    await lock.close();
    expect(digestOf(itemsIn(state, false))).toBe(before);
  });

  test('waits for a 0.1.0 that is at work, takes its last write, and then shuts it out', async () => {
    const { state } = oldWorkspace();
    const [lock, table] = [new ClassicLevel(join(state, 'lock')), new ClassicLevel(join(state, 'table'))];
    await lock.open();
    const writer = start(process.execPath, [WRITER, state, '1']);
    await expect.poll(() => existsSync(join(state, 'state.lock'))).toBe(true);
    await table.put('item-kubestamp~last', JSON.stringify({ pk: { S: 'last' }, sk: { S: 'last' } }));
    await table.close();
    await lock.close();
    expect((await writer.finished).status).toBe(0);
    expect(itemsIn(state)).toContainEqual({ pk: 'last', sk: 'last' });
    await expect(lock.open()).rejects.toMatchObject({
      cause: { message: expect.stringContaining('upgrade kubestamp') },
    });
  });

  test('is not repeated when state.db is lost, and does not hide that 0.1.0 was let in again', async () => {
    const [lost, shared] = [oldWorkspace(), oldWorkspace()];
    for (const { state } of [lost, shared]) itemsIn(state, false);
    rmSync(join(lost.state, 'state.db'));
    expect([itemsIn(lost.state), itemsIn(lost.state, false)]).toEqual([[], []]);

    rmSync(join(shared.state, 'lock'), { recursive: true });
    const lock = new ClassicLevel(join(shared.state, 'lock'));
    await lock.open();
    await lock.close();
    expect(() => itemsIn(shared.state)).toThrow(/used by kubestamp 0.1.0 as well.*move table\/ away/);
    rmSync(join(shared.state, 'state.db'));
    expect(itemsIn(shared.state, false)).toContainEqual(expect.objectContaining({ pk: 'projects', sk: 'vision' }));
  });
});

describe('old files', () => {
  test('are read as LevelDB reads them, through compactions, deletions and records that span blocks', async () => {
    const folder = writeWorkspace({});
    const database = new ClassicLevel(folder, { writeBufferSize: 65_536 });
    const write = fc.tuple(fc.nat(200), fc.option(fc.json()), fc.constantFrom(1, 1, 30, 900));
    for (const [index, [key, text, times]] of (await fc.sample(write, { seed: 13, numRuns: 1000 })).entries()) {
      await (text === null ? database.del(`k${key}`) : database.put(`k${key}`, text.repeat(times)));
      if (index % 400 === 399) await database.compactRange('k', 'k2');
    }
    await database.close();
    expect(Object.fromEntries(readLevelDb(folder))).toEqual(Object.fromEntries(await entriesIn(folder)));
  });

  test('with a flipped byte, cut short or missing are reported, or lose nothing', async () => {
    const { folder, state } = oldWorkspace();
    const before = digestOf(itemsIn(state));
    const names = readdirSync(join(state, 'table')).filter((name) => !/^LO/.test(name));
    const outcome = (): string => {
      try {
        return digestOf(itemsIn(state)) === before ? 'intact' : 'silently changed';
      } catch (error) {
        return messageOf(error).replace(/\(.*\)/s, '(…)');
      }
    };
    const message = `the state in ${state}, which kubestamp 0.1.0 wrote, is damaged (…); restore table/ from a backup, or move it away and add its projects again`;
    for (const path of names.map((name) => join(state, 'table', name))) {
      const bytes = readFileSync(path);
      const places = await fc.sample(fc.noBias(fc.nat(Math.max(0, bytes.length - 1))), {
        seed: 13,
        numRuns: bytes.length && 12,
      });
      for (const damaged of [...places.map((at) => flipped(bytes, at, 1 << (at % 8))), bytes.subarray(0, -3)]) {
        writeFileSync(path, damaged);
        expect([message, 'intact'], path).toContain(outcome());
      }
      rmSync(path);
      expect(outcome(), path).toBe(message);
      writeFileSync(path, bytes);
    }
    writeFileSync(join(state, 'table/CURRENT'), 'garbage');
    expect(await kubestamp(['-C', folder, 'sync'])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^.*0.1.0 wrote, is damaged.*\n$/),
    });
    expect(existsSync(join(state, 'state.db'))).toBe(false);
  });
});
