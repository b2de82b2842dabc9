import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { type ClusterReport, reconcileCluster } from '../../../lib/fleet/reconcile.ts';
import { FalseAlarms } from '../../../lib/fleet/watch/false-alarms.ts';
import { watchCluster } from '../../../lib/fleet/watch/watch.ts';
import { startProxy } from '../../../scripts/local/proxy.ts';
import { Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster();
const app = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'app' }, data: { a: '1' } };
const quota = { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'quota' }, spec: { hard: { pods: '9' } } };

async function pass(scenario: Scenario): Promise<ClusterReport> {
  const report = await reconcileCluster(await scenario.fleet(), 'east');
  expect(report.problems).toEqual([]);
  return report;
}

async function watch(scenario: Scenario, report: ClusterReport, forMs = 60_000): Promise<boolean> {
  return watchCluster(await scenario.fleet(), report, AbortSignal.timeout(forMs));
}

function behind(server: string): Scenario {
  const scenario = new Scenario(cluster, { app }, { clusters: { east: { kubeconfig: { file: './proxied' } } } });
  scenario.write({ proxied: cluster.kubeconfigFor('admin', server) });
  return scenario;
}

test('our own writes and changes of status ask for no pass', async () => {
  const scenario = new Scenario(cluster, { app, quota, extra: { ...app, metadata: { name: 'extra' } } });
  await pass(scenario);
  scenario.template('extra');
  scenario.template('app', { ...app, data: { a: '2' } });
  scenario.template('new', { ...app, metadata: { name: 'new' } });
  const report = await pass(scenario);
  expect(report.counts).toMatchObject({ created: 1, updated: 1, deleted: 1 });
  await scenario.edit('resourcequotas/quota/status', { status: { used: { pods: '3' } } });
  expect(await watch(scenario, report, 1000)).toBe(false);
});

test('an edit, a stripped label and a deletion each ask for a pass, also from before the watch began', async () => {
  const scenario = new Scenario(cluster, { app });
  let report = await pass(scenario);
  for (const meddle of [
    () => scenario.edit('configmaps/app', { data: { a: 'x' } }),
    () => scenario.edit('configmaps/app', { metadata: { labels: null } }),
    () => scenario.delete('configmaps/app'),
  ]) {
    await meddle();
    expect(await watch(scenario, report)).toBe(true);
    report = await pass(scenario);
    expect(report.counts.repaired).toBe(1);
  }
});

test("an archived project's objects ask for no pass", async () => {
  const scenario = new Scenario(cluster, { app }, { projects: { a: {}, b: {} } });
  await pass(scenario);
  scenario.config.projects.a = { archived: true };
  const report = await pass(scenario);
  await scenario.edit('configmaps/app', { data: { a: 'x' } });
  expect(await watch(scenario, report, 700)).toBe(false);
});

test('a cut connection is resumed with no pass, and what happened meanwhile is not lost', async () => {
  const proxy = await startProxy(cluster.server);
  onTestFinished(() => proxy.stop());
  const scenario = behind(proxy.url);
  let outcome: boolean | undefined;
  const watching = watch(scenario, await pass(scenario)).then((noticed) => {
    outcome = noticed;
  });
  await sleep(300);
  const before = proxy.connections();
  proxy.set({ hang: true });
  proxy.set({});
  await expect.poll(() => proxy.connections()).toBeGreaterThan(before);
  await sleep(300);
  expect(outcome).toBeUndefined();

  proxy.set({ hang: true });
  await scenario.edit('configmaps/app', { data: { a: 'x' } });
  proxy.set({});
  await watching;
  expect(outcome).toBe(true);
});

test('a cluster that goes down asks for a pass, which says so', async () => {
  const proxy = await startProxy(cluster.server);
  const scenario = behind(proxy.url);
  const report = await pass(scenario);
  await proxy.stop();
  expect(await watch(scenario, report)).toBe(true);
  expect((await reconcileCluster(await scenario.fleet(), 'east')).problems).toEqual([
    expect.stringContaining('cannot use'),
  ]);
});

test('a place that the server has forgotten (410) asks for a pass, which lists again', async () => {
  // The server remembers nothing of a custom kind from before it was defined.
  const schema = { openAPIV3Schema: { type: 'object' } };
  const scenario = new Scenario(cluster, {
    note: { apiVersion: 'example.com/v1', kind: 'Note', metadata: { name: 'note' } },
    definition: {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'notes.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Note', plural: 'notes' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    },
  });
  await scenario.sync({ waitMs: 60_000 });
  const report = await pass(scenario);
  const listed = report.listed
    .filter(({ resource }) => resource.kind === 'Note')
    .map((list) => ({ ...list, resourceVersion: '1' }));
  const fleet = await scenario.fleet();
  const client = await fleet.clientOf(await fleet.services.workspaces.newest(), 'east');
  const events = client.watch(listed[0].resource, listed[0], AbortSignal.timeout(60_000));
  await expect(events.next()).rejects.toMatchObject({ status: 410 });
  // Sooner than a watch that merely keeps breaking gives up.
  expect(await watch(scenario, { ...report, listed }, 3000)).toBe(true);
  expect(await watch(scenario, await pass(scenario), 700)).toBe(false);
});

test('an object that keeps asking for passes in vain waits ever longer, and no other does', () => {
  const alarms = new FalseAlarms();
  const round = (written: string[] = []): number => {
    const delay = alarms.raise('busy', 0);
    alarms.settle(written, 0);
    return delay;
  };
  expect(Array.from({ length: 10 }, () => round() / 1000)).toEqual([0, 0, 0, 1, 2, 4, 8, 16, 30, 30]);
  expect(alarms.raise('quiet', 0)).toBe(0);
  round(['busy']);
  expect(round()).toBe(0);
});
