import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Lease } from '../../../lib/state/lease.ts';
import { spawnKubestamp } from '../../support/cli.ts';
import { binding } from '../../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../../support/scenario.ts';
import { sizesOn } from '../rollout/stopped-rollout.ts';
import { Portal, portalRound, ROUND_RULES, type Send } from './portal.ts';

const cluster = useCluster();
const TOKEN = 'the-first-token-0123456789';
const app = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'app' }, data: { size: '{{ size }}' } };

function scenarioWith(config: Loose = {}): Scenario {
  return new Scenario(cluster, { app }, { values: { size: 'small' }, projectValues: ROUND_RULES, ...config });
}

async function startRun(s: Scenario) {
  s.write({ token: `\ufeff${TOKEN}\r\n` });
  const options = ['--interval', '3600', '--listen', '127.0.0.1:0', '--api-token-file', join(s.folder, 'token')];
  const running = spawnKubestamp(['-C', s.folder, 'run', ...options]);
  onTestFinished(async () => void (await running.stop('SIGKILL')));
  const [, url] = await running.waitForOutput(/listening on ([^"]+)/);
  await running.waitForOutput(/pass complete/);
  const send: Send = (path, init) =>
    fetch(url + path, { ...init, headers: { authorization: `Bearer ${TOKEN}`, ...init?.headers } });
  return { ...running, url, send, portal: await Portal.connect(send) };
}

test("a portal's round, and then bad requests and a rotation of the token", async () => {
  const s = scenarioWith();
  const { send, portal, url, stop } = await startRun(s);
  await portalRound(send, s.id, () => sizesOn(cluster, s.id, 'app'));

  const bad: [path: string, body: string, status: number][] = [
    ['/b', '', 400],
    ['/b', '[]', 400],
    ['/b?wait=121', '{}', 400],
    ['/b?dryRun=true&dryRun=false', '{}', 400],
    ['/b?dryRun', '{}', 400],
    ['/b', ' '.repeat(5_000_000), 413],
    ['/b', '{"id":"c"}', 422],
    ['/b', '{"deleted":{"namespaces":true}}', 422],
    ['/b', `{"values":{"members":${'['.repeat(50_000)}${']'.repeat(50_000)}}}`, 422],
    ['/B%2F..', '{}', 422],
  ];
  for (const [path, body, status] of bad) expect((await portal.call('PUT', path, body)).status, path).toBe(status);
  expect((await send('/v1/projects/b', { method: 'POST' })).headers.get('allow')).toBe('GET, PUT, DELETE');
  expect((await portal.call('GET', '')).body.projects).toHaveLength(2);

  const statusWith = async (token: string) =>
    (await portal.call('GET', '', undefined, { authorization: token })).status;
  const statuses = () => Promise.all([`Bearer ${TOKEN}`, 'bearer second', 'Bearer ', TOKEN].map(statusWith));
  expect((await fetch(`${url}/v1/openapi.json`)).status).toBe(401);
  expect(await statuses()).toEqual([200, 401, 401, 401]);
  s.write({ token: `second\n\n${TOKEN}` });
  expect(await statuses()).toEqual([200, 200, 401, 401]);
  s.write({ token: 'second' });
  expect(await statuses()).toEqual([401, 200, 401, 401]);
  s.write({ token: '\n' });
  expect(await statuses()).toEqual([503, 503, 503, 503]);
  rmSync(join(s.folder, 'token'));
  expect(await statuses()).toEqual([503, 503, 503, 503]);

  const { status, stderr } = await stop();
  expect(status).toBe(0);
  expect(stderr).not.toMatch(new RegExp(`${TOKEN}|second\\b`));
});

test('a wait does not queue behind a pass, and ends in "ready" only when that is true', async () => {
  const s = scenarioWith({ templates: undefined, projects: {} });
  s.write({ 'extra/map.json': JSON.stringify({ ...app, metadata: { name: 'extra' } }) });
  s.config.profiles = {
    app: { templates: './templates', projects: 'team' },
    extra: { templates: './extra', projects: 'extra' },
  };
  const { portal } = await startRun(s);
  const fleet = await s.fleet();
  const put = async (id: string, body: object, wait = 100) => {
    const { status, body: view } = await portal.call('PUT', `/${id}?wait=${wait}`, body);
    return [status, view.state, view.cause];
  };
  const labels = { team: 'pay' };

  let lease: Lease | undefined;
  await expect.poll(async () => (lease ??= await Lease.acquire(fleet.services.table, 'east', {}))).toBeDefined();
  expect(await put('p', { labels: { ...labels, extra: 'yes' } })).toEqual([201, 'ready', undefined]);
  expect(await put('p', { labels }, 1)).toEqual([202, 'waiting', expect.any(String)]);
  await lease?.release();
  expect((await portal.call('GET', '/p?wait=100')).body.state).toBe('ready');
  expect(await s.get('configmaps/extra', 'p')).toBeUndefined();

  expect(await put('q', {})).toEqual([201, 'failed', expect.stringContaining('no profile selects it')]);
  expect(await put('q', { labels, placement: { clusters: [] } })).toEqual([
    200,
    'failed',
    'it is placed on no cluster',
  ]);
  expect(await put('kube', { labels })).toEqual([422, undefined, undefined]);
  await cluster.api('POST', '/api/v1/namespaces', { metadata: { name: s.namespace('taken') } });
  expect(await put('taken', { labels })).toEqual([201, 'failed', expect.stringContaining(s.namespace('taken'))]);
  await fleet.pauses.put({
    project: 'held',
    since: Date.now(),
    until: Date.now() + 600_000,
    reason: 'audit',
    by: 'ann',
  });
  expect(await put('held', { labels })).toEqual([202, 'paused', expect.stringContaining('audit')]);
});

test('a new project is in sync and kept so with no whole pass', async () => {
  const s = scenarioWith();
  const { portal, url } = await startRun(s);
  const lastPass = async () => (await (await s.fleet()).statuses.get('east'))?.at;
  const before = await lastPass();
  expect((await portal.call('PUT', '/p?wait=100', {})).body.state).toBe('ready');
  await s.edit(s.pathOf('configmaps/app', 'p'), { data: { size: 'edited' } });
  await expect.poll(async () => (await s.get('configmaps/app', 'p'))?.data.size).toBe('small');
  const { owners } = (await (await fetch(`${url}/status.json`)).json()) as Loose;
  expect(owners.map(({ state }: Loose) => state)).toEqual(['in sync', 'in sync']);
  await sleep(1000);
  expect(await lastPass()).toBe(before ?? 'a pass');
});

test('a project that is taken off the cluster loses a withdrawn member there at once', async () => {
  const s = scenarioWith();
  s.template('team', { ...binding(), subjects: [{ kind: 'User', name: '{{ size }}' }] });
  const { portal } = await startRun(s);
  const subjects = async () => (await s.get('rbac.authorization.k8s.io/v1/rolebindings/binding', 'p'))?.subjects;
  await portal.call('PUT', '/p?wait=100', {});
  expect(await subjects()).toMatchObject([{ name: 'small' }]);
  await portal.call('PUT', '/p', { values: { size: 'large' }, placement: { clusters: [] } });
  await expect.poll(subjects).toBeUndefined();
});

test('the command line checks, waits and shows as the API does', async () => {
  const s = scenarioWith();
  const members = ['--value', 'members=ann, bob'];
  const tried = await s.cli('project', 'add', 'p', ...members, '--dry-run');
  expect(tried).toMatchObject({ status: 0, stdout: expect.stringContaining(s.namespace('p')) });
  expect((await s.cli('project', 'show', 'p')).status).toBe(2);
  expect((await s.cli('project', 'add', 'p', '--value', 'size=huge', '--dry-run')).status).toBe(2);
  expect((await s.cli('project', 'add', 'p', '--on-clusters', '')).status).toBe(2);

  s.template('each', `$each: members\napiVersion: v1\nkind: ConfigMap\nmetadata: { name: "{{ item }}" }`);
  expect(await s.cli('project', 'add', 'p', ...members, '--on-clusters', 'east', '--wait', '100')).toMatchObject({
    status: 0,
  });
  const changed = await s.cli('project', 'set', 'p', '--value', 'members=[ann]', '--wait', '100', '--json');
  expect(changed.json).toMatchObject({
    state: 'ready',
    values: { members: ['ann'] },
    placement: { clusters: ['east'] },
  });
  expect(await s.get('configmaps/bob', 'p')).toBeUndefined();
  expect((await s.cli('project', 'show', 'p', '--json')).json).toEqual(changed.json);
  expect(await s.cli('project', 'set', 'p', '--on-clusters', 'region=eu', '--wait', '100')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('failed: it is placed on no cluster'),
  });
  expect((await s.cli('project', 'show', 'p', '--json')).json.tenants).toEqual([
    { cluster: 'east', domain: s.id, namespace: s.namespace('p'), state: 'kept', cause: 'no longer placed here' },
  ]);
});

test('projects are shown while the workspace has a typo', async () => {
  const s = scenarioWith();
  await s.cli('sync');
  s.config.typo = true;
  const stderr = expect.stringContaining('unknown key "typo"');
  expect(await s.cli('project', 'show', 'a', '--json')).toMatchObject({ status: 0, json: { state: 'ready' }, stderr });
  expect(await s.cli('project', 'list', '--json')).toMatchObject({ status: 0, json: [{ id: 'a' }], stderr });
});

test('a value that goes into a Secret is in no reply, and stays when its mask is sent back', async () => {
  const s = scenarioWith({ projects: {}, projectValues: ['size', 'password'] });
  s.template('login', {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login' },
    stringData: { password: '{{ password }}' },
  });
  const { portal } = await startRun(s);
  const masked = { values: { password: '***' } };
  expect((await portal.call('PUT', '/p', masked)).status).toBe(422);
  const sent = { values: { password: 'sesame-1' }, domains: { [s.id]: { values: { password: 'sesame-2' } } } };
  const { body } = await portal.call('PUT', '/p', sent);
  expect(body).toMatchObject({ ...masked, domains: { [s.id]: masked } });
  const replies = [
    await portal.call('PUT', '/p?wait=100', body),
    await portal.call('GET', ''),
    await s.cli('project', 'show', 'p'),
  ];
  expect(JSON.stringify(replies)).not.toContain('sesame');
  expect(await (await s.fleet()).projects.get('p')).toMatchObject(sent);
});

test("a Secret's value stays hidden when its template has gone", async () => {
  const s = scenarioWith({ projects: {}, projectValues: ['size', 'password'] });
  s.template('login', 'apiVersion: v1\nkind: Secret\nmetadata: { name: login }\nstringData: { a: "{{ password }}" }');
  await s.sync();
  await s.cli('project', 'add', 'p', '--value', 'password=sesame-1');
  s.template('login');
  const page = join(s.folder, 'fleet.html');
  await s.cli('status', '--html', page);
  await s.cli('project', 'set', 'p', '--value', 'password=sesame-2');
  const shown = await Promise.all([s.cli('project', 'show', 'p'), s.cli('history')]);
  for (const text of [readFileSync(page, 'utf8'), ...shown.map(({ stdout }) => stdout)]) {
    expect(text).toContain('password');
    expect(text).not.toContain('sesame');
  }
});

test('run does not start without a token', async () => {
  const s = scenarioWith();
  expect(await s.cli('run', '--listen', '127.0.0.1:0', '--api-token-file', join(s.folder, 'none'))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("cannot read the API's token"),
  });
});
