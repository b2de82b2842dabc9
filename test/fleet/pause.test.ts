import { describe, expect, onTestFinished, test } from 'vitest';
import { pauseTenants } from '../../lib/fleet/pauses.ts';
import { provisionProject } from '../../lib/fleet/reconcile.ts';
import { watchCluster } from '../../lib/fleet/watch/watch.ts';
import type { PauseScope } from '../../lib/state/pauses.ts';
import { isWrite } from '../../scripts/local/audit.ts';
import { spawnKubestamp } from '../support/cli.ts';
import { binding, configMap, folderOf, object, quota } from '../support/objects.ts';
import { type Loose, requestsDuring, Scenario, useCluster } from '../support/scenario.ts';
import { NOT_A_LABEL, settings, sizesOn, TEMPLATES } from './rollout/stopped-rollout.ts';

const cluster = useCluster({ audit: true });
const second = useCluster();

const APP = configMap('app', { size: '{{ size }}' });
const TWO = { projects: { a: {}, b: {} }, values: { size: 'small' }, projectValues: ['size'] };

async function synced(templates: Loose, config: Loose = {}): Promise<Scenario> {
  const s = new Scenario(cluster, templates, { ...structuredClone(TWO), ...config });
  expect(await s.sync()).toMatchObject({ errors: [] });
  return s;
}

async function pause(s: Scenario, scope: PauseScope = { project: 'a' }, ms = 3_600_000): Promise<void> {
  await (await s.fleet()).pauses.put({
    ...scope,
    since: Date.now(),
    until: Date.now() + ms,
    reason: 'INC-1',
    by: 'ann',
  });
}

const resume = async (s: Scenario) => (await s.fleet()).pauses.remove({});
const writesDuring = async (action: () => Promise<unknown>) => (await requestsDuring(cluster, action)).filter(isWrite);

test('edits stay and are recorded, no change or prune comes, others go on, and all is made up for afterwards', async () => {
  const s = await synced({ app: APP, quota: quota({ pods: '5' }), binding: binding(), old: configMap('old') });
  const paused = await s.cli('pause', '--project', 'a', '--for', '1h30m', '--reason', 'INC-1\nmore pods');
  expect(paused).toMatchObject({ status: 0, stdout: expect.stringContaining('Paused project a for 1h30m') });
  await s.edit('resourcequotas/quota', { spec: { hard: { pods: '50' } } }, 'kubectl-edit');
  await s.delete('rbac.authorization.k8s.io/v1/rolebindings/binding');
  s.config.values.size = 'large';
  s.template('old');
  s.template('new', configMap('new'));

  const told = /project a is paused for another 1h(29|30)m, by \S+.*: INC-1 more pods\n.*ConfigMap a-t\d+\/app waits/;
  expect((await s.cli('plan')).stdout).toMatch(told);
  const writes = await writesDuring(async () => {
    expect(await s.cli('sync')).toMatchObject({ status: 0, stdout: expect.stringMatching(told) });
    expect(await s.sync({ waitMs: 600_000, verify: 'all' })).toMatchObject({ drifted: 2, waiting: 0, errors: [] });
    await provisionProject(await s.fleet(), 'east', 'a');
  });
  expect(writes).toHaveLength(3);
  expect(JSON.stringify(writes)).not.toContain(s.namespace('a'));
  expect(await s.summary()).toMatchObject({
    state: 'waiting',
    drifts: [
      { fields: ['/spec/hard/pods'], managers: ['kubectl-edit'], handling: 'reported' },
      { kind: 'missing', handling: 'reported' },
    ],
  });
  expect((await s.cli('plan', '--exit-code')).status).toBe(0);

  expect(await s.cli('resume', '--project', 'a')).toMatchObject({ status: 0 });
  expect(await s.sync()).toMatchObject({ created: 1, updated: 1, repaired: 2, deleted: 1, pauses: [], errors: [] });
  expect(await s.summary()).toMatchObject({ state: 'ready' });
});

test('a pause holds only its domain and its cluster', async () => {
  const s = await synced({ app: APP });
  s.config.domains[`x${s.id}`] = {};
  s.config.values.size = 'large';
  await pause(s, { project: 'a', domain: s.id });
  await pause(s, { project: 'b', cluster: 'west' });
  await s.sync();
  expect(await sizesOn(cluster, s.id)).toEqual({ a: 'small', b: 'large' });
  expect(await sizesOn(cluster, `x${s.id}`)).toEqual({ a: 'large', b: 'large' });
});

test('a confirmed deletion waits for the end of the pause, and is not spent meanwhile', async () => {
  const s = await synced({ app: APP });
  await s.cli('project', 'add', 'c');
  await pause(s, { project: 'c' });
  const writes = await writesDuring(async () => {
    expect((await s.cli('project', 'delete', 'c', '--delete-namespaces')).stdout).toContain('project c is paused');
    await s.sync();
  });
  expect(writes).toEqual([]);
  await resume(s);
  expect(await s.sync()).toMatchObject({ deleted: 2, errors: [] });
});

test('what a paused tenant shares stays as it is, and nobody gets access while that is a guardrail', async () => {
  const own = binding('view', { name: '{{ project }}' });
  const s = await synced(
    { quota: quota({ pods: '5' }), own, app: configMap('{{ project }}', APP.data) },
    { namespace: 'all-{{ domain }}' },
  );
  const path = `/api/v1/namespaces/all-${s.id}`;
  await pause(s);
  await s.edit(`${path}/resourcequotas/quota`, { spec: { hard: { pods: '50' } } });
  s.config.values.size = 'large';
  s.config.projects.c = {};
  await provisionProject(await s.fleet(), 'east', 'b');
  await s.sync();
  expect((await s.get(`${path}/resourcequotas/quota`))?.spec.hard.pods).toBe('50');
  expect((await s.get(`${path}/configmaps/a`))?.data.size).toBe('small');
  expect((await s.get(`${path}/configmaps/b`))?.data.size).toBe('large');
  const access = `/apis/rbac.authorization.k8s.io/v1/namespaces/all-${s.id}/rolebindings/c`;
  expect(await s.get(access)).toBeUndefined();
  expect(await s.summary(`tenant/b/${s.id}`)).toMatchObject({ state: 'waiting' });
  await resume(s);
  expect(await s.sync()).toMatchObject({ repaired: 1, errors: [] });
  expect(await s.get(access)).toBeDefined();
});

test("a controller writes nothing in a paused tenant's own namespace", async () => {
  const s = await synced({ app: APP }, { controllers: { cronTriggers: {} } });
  const triggers = 'kubeless.io/v1beta1/cronjobtriggers';
  await expect.poll(() => s.get(triggers)).toBeDefined();
  const spec = { schedule: '@yearly', service: { name: 'web' } };
  const trigger = (name: string) => s.create(triggers, object('kubeless.io/v1beta1', 'CronJobTrigger', name, { spec }));
  await trigger('one');
  expect(await s.sync()).toMatchObject({ created: 1, errors: [] });
  await pause(s);
  const [{ metadata }] = (await s.get('batch/v1/cronjobs'))?.items ?? [];
  await s.edit(`batch/v1/cronjobs/${metadata.name}`, { spec: { schedule: '@monthly' } });
  await trigger('two');
  expect(await writesDuring(async () => expect(await s.sync()).toMatchObject({ errors: [] }))).toEqual([]);
  await resume(s);
  expect(await s.sync()).toMatchObject({ created: 1, repaired: 1, errors: [] });
});

test('a pass that is under way starts no write once pausing has returned', async () => {
  const late = { ...APP, metadata: { ...APP.metadata, annotations: { 'kubestamp.dev/wave': '1' } } };
  const s = await synced({ earlierWave: object('v1', 'ServiceAccount', 'robot'), late }, { projects: { a: {} } });
  s.config.profiles = { slow: { templates: './slow' } };
  s.write(folderOf('slow', { first: object('v1', 'ResourceQuota', 'first') }));
  s.config.values.size = 'large';
  const fleet = await s.fleet();
  // The guardrail comes first, and its write is kept in flight for as long as pausing takes.
  const client = await fleet.clientOf(await fleet.services.workspaces.newest(), 'east');
  const post = client.post.bind(client);
  client.post = async (...request) => {
    if (!request[2]) await pauseTenants(fleet, { project: 'a' }, 60_000, 'now');
    return post(...request);
  };
  expect(await s.sync()).toMatchObject({ created: 1, updated: 0, pauses: [{ reason: 'now' }] });
  expect(await sizesOn(cluster, s.id)).toEqual({ a: 'small' });
});

test('nothing is written while the pauses cannot be read', async () => {
  const s = await synced({ app: APP });
  const { table } = (await s.fleet()).services;
  await table.put({ pk: 'pauses', sk: 'pauses', data: Uint8Array.of(1), stamp: 'x', overflow: 0, format: 1 });
  s.config.values.size = 'large';
  const writes = await writesDuring(async () => {
    expect((await s.sync()).errors).toMatchObject([{ message: expect.stringContaining('is damaged') }]);
    expect(await provisionProject(await s.fleet(), 'east', 'a')).toMatchObject({ ending: 'failed' });
  });
  expect(writes).toEqual([]);
  expect(await s.cli('resume', '--all')).toMatchObject({ status: 0 });
  expect(await s.sync()).toMatchObject({ updated: 2, errors: [] });
});

test('run catches up when a pause is ended and when one runs out, however long its interval', async () => {
  const s = await synced({ app: APP });
  await pause(s);
  await pause(s, { project: 'b' });
  s.config.values.size = 'large';
  s.write();
  const run = spawnKubestamp(['-C', s.folder, 'run', '--interval', '3600', '--listen', '127.0.0.1:0']);
  onTestFinished(async () => void (await run.stop('SIGKILL')));
  const [, url] = await run.waitForOutput(/listening on (http[^"]+).*pass complete/s);
  const metrics = await (await fetch(`${url}/metrics`)).text();
  expect(metrics).toContain('kubestamp_tenants{cluster="east",state="paused"} 2\n');
  expect(metrics).toContain('kubestamp_tenants{cluster="east",state="in sync"} 0\n');
  await pause(s, { project: 'b' }, 3000);
  await (await s.fleet()).pauses.remove({ project: 'a' });
  await expect.poll(() => sizesOn(cluster, s.id)).toEqual({ a: 'large', b: 'large' });
});

test('a watch notices the end of a pause that began after its pass', async () => {
  const s = await synced({ app: APP });
  const { reports } = await s.sync();
  await pause(s, { project: 'a' }, 5000);
  expect(await watchCluster(await s.fleet(), reports[0] as never, AbortSignal.timeout(60_000))).toBe(true);
  expect(await (await s.fleet()).pauses.list()).toEqual([]);
});

test('the commands refuse what is too long, unknown or unclear, and work in spite of a typo in the workspace', async () => {
  const s = await synced({ app: APP });
  const pausing = (...args: string[]) => s.cli('pause', '--project=a', '--for=1h', '--reason=x', ...args);
  const wrong = ['--for=7d1s', '--for=60', '--reason= ', '--project=aa', '--domain=no', '--cluster=no'];
  for (const { status } of await Promise.all(wrong.map((option) => pausing(option)))) expect(status).toBe(2);
  expect((await s.cli('resume')).status).toBe(2);
  s.config.tempaltes = 'x';
  expect(await pausing('--for=7d')).toMatchObject({ status: 0, stderr: expect.stringContaining('tempaltes') });
  expect(await s.cli('resume', '--project', 'a', '--cluster', 'east')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('End it with: kubestamp resume --project a\n'),
  });
});

test('pausing warns if nothing runs on that state, as when --stage is forgotten', async () => {
  const s = new Scenario(cluster, { app: APP }, TWO);
  const { status, stderr } = await s.cli('pause', '--project=a', '--for=1h', '--reason=x');
  expect({ status, stderr }).toEqual({ status: 0, stderr: expect.stringContaining('--stage') });
});

describe('in a rollout, a paused tenant', () => {
  async function twoWaves(): Promise<Scenario> {
    const clusters = {
      east: { kubeconfig: { file: cluster.kubeconfigFile }, labels: { canary: 'yes' } },
      prod: { kubeconfig: { file: second.kubeconfigFile } },
    };
    const s = await synced(TEMPLATES, { ...settings(), clusters, projects: { a: {}, b: {} } });
    await pause(s, { project: 'a', cluster: 'east' });
    return s;
  }
  async function outcomeOf(s: Scenario) {
    await s.sync();
    const fleet = await s.fleet();
    const { current, behind, stopped } = (await fleet.rollout.get()) ?? {};
    const isProven = (await fleet.statuses.get('east'))?.proven === current?.revision;
    return { isProven, verdict: current?.verdict, behind, stopped };
  }

  test('holds up nothing that the others have taken well', async () => {
    const s = await twoWaves();
    s.config.values.size = 'large';
    expect(await outcomeOf(s)).toEqual({ isProven: true, verdict: 'good', behind: {} });
    expect(await sizesOn(second, s.id)).toEqual({ a: 'large', b: 'large' });
  });

  test('proves nothing that only it would have taken, until it has', async () => {
    const s = await twoWaves();
    s.config.projects.a = { values: { size: 'large' } };
    expect(await outcomeOf(s)).toEqual({ isProven: false, behind: {} });
    expect(await outcomeOf(s)).toEqual({ isProven: false, behind: {} });
    await resume(s);
    expect(await outcomeOf(s)).toEqual({ isProven: true, verdict: 'good', behind: {} });
  });

  test('can be one that only a held cluster still has', async () => {
    const s = await twoWaves();
    await resume(s);
    s.config.projects = { a: { values: { probe: NOT_A_LABEL } } };
    await s.sync();
    const statusOf = async (project: string) =>
      (await s.cli('pause', '--project', project, '--for', '1h', '--reason', 'x')).status;
    expect([await statusOf('b'), await statusOf('c')]).toEqual([0, 2]);
  });

  test('that has stopped it lets it go on, and the revision stays unproven', async () => {
    const s = await twoWaves();
    await resume(s);
    s.config.values.size = 'large';
    s.config.projects.a = { values: { probe: NOT_A_LABEL } };
    expect(await outcomeOf(s)).toMatchObject({ stopped: expect.stringContaining('east failed') });
    await pause(s);
    expect(await outcomeOf(s)).toEqual({ isProven: false, behind: {} });
  });
});
