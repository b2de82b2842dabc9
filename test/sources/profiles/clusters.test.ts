import { expect, test } from 'vitest';
import { type Loose, useCluster } from '../../support/scenario.ts';
import { configMap } from './fixture.ts';
import { scenarioOf } from './programs/fixture.ts';

const [east, west] = [useCluster(), useCluster()];

const AVAILABLE = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, observedGeneration: 1 };
const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: web, image: web }] } }
---
`;

function bothClusters(): Loose {
  return {
    west: { kubeconfig: { file: west.kubeconfigFile }, labels: { tier: 'prod' } },
    east: { kubeconfig: { file: east.kubeconfigFile }, labels: { tier: 'canary' } },
  };
}

test('profiles go where their selectors say, and are pruned or left when a project stops matching', async () => {
  const profiles = {
    all: { templates: 'all' },
    pruned: { templates: 'pruned', projects: 'team=ml', clusters: 'tier in (canary)' },
    left: { templates: 'left', projects: 'team=ml', onUnmatch: 'leave' },
    elsewhere: { templates: 'elsewhere', domains: ['other'] },
  };
  const files = Object.fromEntries(Object.keys(profiles).map((name) => [`${name}/map.yaml`, configMap(name)]));
  const projects = { a: { labels: { team: 'ml' } }, b: {} };
  const scenario = scenarioOf(east, profiles, files, { projects, clusters: bothClusters() });
  scenario.config.domains.other = {};
  const names = async (project: string, cluster = east) =>
    (await cluster.api('GET', scenario.pathOf('configmaps', project))).body.items.map(
      (map: Loose) => map.metadata.name,
    );
  expect(await scenario.sync()).toMatchObject({ errors: [] });
  expect([await names('a'), await names('b')]).toEqual([['all', 'left', 'pruned'], ['all']]);
  expect(await names('a', west)).toEqual(['all', 'left']);
  expect(await scenario.get('/api/v1/namespaces/b-other/configmaps/elsewhere')).toBeDefined();

  projects.a.labels.team = 'web';
  expect(await scenario.sync()).toMatchObject({ deleted: 2, errors: [] });
  expect(await names('a')).toEqual(['all', 'left']);
});

test('a per-cluster profile is applied once, and is pruned or left when the cluster stops matching', async () => {
  const shared = { per: 'cluster', namespace: 'add-ons', clusters: 'tier=canary' };
  const profiles = {
    pruned: { ...shared, templates: 'pruned' },
    left: { ...shared, templates: 'left', onUnmatch: 'leave' },
  };
  const files = { 'pruned/map.yaml': configMap('pruned'), 'left/map.yaml': configMap('left') };
  const scenario = scenarioOf(east, profiles, files, { projects: { a: {}, b: {} }, clusters: bothClusters() });
  expect(await scenario.sync()).toMatchObject({ created: 3, errors: [] });
  scenario.config.clusters.east.labels.tier = 'prod';
  expect(await scenario.sync()).toMatchObject({ deleted: 1, errors: [] });
  expect((await scenario.get('/api/v1/namespaces/add-ons/configmaps'))?.items).toMatchObject([
    { metadata: { name: 'left' } },
  ]);
});

test('a profile waits for the one that it depends on, and a later cold pass goes on', async () => {
  const profiles = {
    app: { templates: 'app', dependsOn: ['operator'] },
    operator: { per: 'cluster', namespace: 'operator', templates: 'operator' },
  };
  const scenario = scenarioOf(east, profiles, { 'app/map.yaml': configMap('app'), 'operator/web.yaml': DEPLOYMENT });
  await scenario.sync();
  await scenario.restart();
  expect(await scenario.summary()).toMatchObject({
    state: 'waiting',
    message: expect.stringMatching(/profile operator: Deployment operator\/web/),
    features: { Resources: { status: 'Provisioning' } },
  });
  expect(await scenario.get('configmaps/app')).toBeUndefined();

  await scenario.edit('/apis/apps/v1/namespaces/operator/deployments/web/status', { status: AVAILABLE });
  await scenario.restart();
  expect(await scenario.sync()).toMatchObject({ errors: [] });
  expect(await scenario.get('configmaps/app')).toBeDefined();
});

test('waves go in order, each when the last is ready by the usual rules or by CEL', async () => {
  const wave = (name: string, number: number, more = '') =>
    configMap(name, '{}', `annotations: { kubestamp.dev/wave: "${number}", ${more} }`);
  const readiness = [{ kind: 'ConfigMap', expression: 'self.data.done == "yes"' }];
  const all = wave('last', 10) + wave('middle', 2, `kubestamp.dev/ready: 'int(self.data.count) > 1'`) + DEPLOYMENT;
  const scenario = scenarioOf(east, { app: { templates: 'app', wait: true, readiness } }, { 'app/all.yaml': all });
  const coldPass = async (path: string, patch: Loose) => {
    await scenario.edit(path, patch);
    await scenario.restart();
    const { created, waiting } = await scenario.sync();
    return { created, waiting };
  };
  expect(await scenario.sync()).toMatchObject({ created: 2, waiting: 1 });
  expect(await coldPass('apps/v1/deployments/web/status', { status: AVAILABLE })).toEqual({ created: 1, waiting: 1 });
  expect(await coldPass('configmaps/middle', { data: { count: '1' } })).toEqual({ created: 0, waiting: 1 });
  expect(await coldPass('configmaps/middle', { data: { count: '2' } })).toEqual({ created: 1, waiting: 1 });
  expect(await coldPass('configmaps/last', { data: { done: 'yes' } })).toEqual({ created: 0, waiting: 0 });
});

test('sync takes a change to the second wave only once the first has accepted it and is ready', async () => {
  const config = { clusters: bothClusters(), rollout: [{ clusters: 'tier=canary' }] };
  const scenario = scenarioOf(
    east,
    { app: { templates: 'app' } },
    { 'app/map.yaml': configMap('app', '{ v: one }') },
    config,
  );
  const onWest = async () => (await west.api('GET', scenario.pathOf('configmaps/app'))).body.data.v;
  expect((await scenario.sync()).clusters).toMatchObject([{ cluster: 'east' }, { cluster: 'west', created: 2 }]);

  scenario.write({ 'app/map.yaml': configMap('app', '{ v: two }') + configMap('bad', '{ "no spaces": x }') });
  expect(await scenario.sync()).toMatchObject({ failed: 1, clusters: [{ updated: 1 }, { created: 0, updated: 0 }] });
  scenario.write({ 'app/map.yaml': configMap('app', '{ v: three }') + DEPLOYMENT });
  expect(await scenario.sync()).toMatchObject({
    errors: [{ state: 'waiting' }, { state: 'waiting', message: expect.stringContaining('--wait') }],
    waiting: 1,
    clusters: [{ created: 1 }, { created: 0, updated: 0 }],
  });
  expect(await onWest()).toBe('one');

  await scenario.edit('apps/v1/deployments/web/status', { status: AVAILABLE });
  await scenario.sync();
  expect(await onWest()).toBe('three');
});
