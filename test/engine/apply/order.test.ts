import { describe, expect, test } from 'vitest';
import { webhook } from '../../support/admission.ts';
import { configMap, deployment, list, object, quota, secret, widgets } from '../../support/objects.ts';
import { type Loose, requestsDuring, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster({ audit: true });

const RBAC = 'rbac.authorization.k8s.io/v1';

describe('what old Pods use stays until they have gone', () => {
  const parts = (name: string) => [secret(name, { key: 'x' }), object('v1', 'ServiceAccount', name)];
  const using = (name: string) =>
    deployment('web:1', {
      serviceAccountName: name,
      volumes: [{ name: 'keys', projected: { sources: [{ secret: { name } }] } }],
    });
  const status = (observedGeneration: number, updatedReplicas: number) => ({
    status: { observedGeneration, replicas: 1, readyReplicas: 1, availableReplicas: 1, updatedReplicas },
  });

  test('through two changes, and a loss of state', async () => {
    const s = new Scenario(cluster, { all: list(...parts('one'), using('one'), configMap('unused')) });
    await s.sync();
    s.template('all', list(...parts('two'), using('two')));
    expect(await s.plan()).toMatchObject({ deleted: 1 });
    expect(await s.sync()).toMatchObject({ deleted: 1, orphans: { length: 2 }, errors: [] });
    s.template('all', list(...parts('three'), using('three')));
    expect(await s.sync()).toMatchObject({ deleted: 0, orphans: { length: 4 }, errors: [] });
    await s.loseState();
    expect(await s.sync()).toMatchObject({ deleted: 0, orphans: { length: 4 }, errors: [] });
    await s.edit('apps/v1/deployments/web/status', status(3, 1));
    expect(await s.sync()).toMatchObject({ deleted: 4, orphans: [], errors: [] });
  });

  test('in a StatefulSet that is ready while it keeps them on purpose', async () => {
    const set = (name: string) => {
      const { spec, ...rest } = using(name);
      return { ...rest, kind: 'StatefulSet', spec: { ...spec, updateStrategy: { type: 'OnDelete' } } };
    };
    const s = new Scenario(cluster, { all: list(...parts('one'), set('one')) });
    await s.sync();
    s.template('all', list(...parts('two'), set('two')));
    await s.sync();
    await s.edit('apps/v1/statefulsets/web/status', status(2, 0));
    expect(await s.sync()).toMatchObject({ deleted: 0, errors: [] });
    await s.edit('apps/v1/statefulsets/web/status', status(2, 1));
    expect(await s.sync()).toMatchObject({ deleted: 2, errors: [] });
  });
});

describe('where the old object and the new cannot both exist', () => {
  const service = (name: string, nodePort: number, spec: Loose = {}) =>
    object('v1', 'Service', name, { spec: { type: 'NodePort', ports: [{ port: 80, nodePort }], ...spec } });

  test('the one that holds the port goes first, and no other', async () => {
    const s = new Scenario(cluster, { all: list(service('a', 30101), service('b', 30102)) });
    await s.sync();
    s.template('all', service('c', 30102, { sessionAffinity: 'Nonsense' }));
    expect(await s.plan()).toMatchObject({ deleted: 0, failed: 1 });
    expect(await s.sync()).toMatchObject({ deleted: 0, failed: 1 });
    s.template('all', service('c', 30102));
    for (const pass of [() => s.plan(), () => s.sync()])
      expect(await pass()).toMatchObject({ created: 1, deleted: 2, errors: [] });
  });

  test('a port can move to a Service that exists', async () => {
    const s = new Scenario(cluster, { all: list(service('a', 30111), service('b', 30112)) });
    await s.sync();
    s.template('all', service('a', 30112));
    for (const pass of [() => s.plan(), () => s.sync()])
      expect(await pass()).toMatchObject({ updated: 1, deleted: 1, errors: [] });
  });

  test('the new one waits for as long as a finalizer holds the old', async () => {
    const s = new Scenario(cluster, { all: service('a', 30121) });
    await s.sync();
    await s.edit('services/a', { metadata: { finalizers: ['example.com/balancer'] } });
    s.template('all', service('b', 30121));
    const errors = [{ state: 'waiting', message: expect.stringMatching(/it comes once Service \S+a has gone/) }];
    expect(await s.sync()).toMatchObject({ deleted: 1, errors });
    expect(await s.sync()).toMatchObject({ deleted: 0, errors, orphans: { length: 1 } });
    await s.edit('services/a', { metadata: { finalizers: null } });
    await expect.poll(async () => (await s.sync()).errors).toEqual([]);
  });

  test.each([[['count/secrets']], [['count/secrets', 'secrets']]])('a quota of %j is freed', async (names) => {
    const counts = (count: string) => Object.fromEntries(names.map((name) => [name, count]));
    const s = new Scenario(cluster, { quota: quota(counts('1')), token: secret('old', { key: 'x' }) });
    await s.sync();
    // As the quota controller would.
    const count = (used: string) =>
      s.edit('resourcequotas/quota/status', { status: { hard: counts('1'), used: counts(used) } });
    const probe = () => cluster.api('POST', `${s.pathOf('secrets')}?dryRun=All`, secret('probe', {}));
    await count('1');
    await expect.poll(probe).toMatchObject({ status: 403 });
    s.template('token', secret('new', { key: 'x' }));
    expect(await s.plan()).toMatchObject({ created: 1, deleted: 1, errors: [] });
    expect(await s.sync()).toMatchObject({ deleted: 1, errors: [{ state: 'waiting' }] });
    await count('0');
    await expect.poll(probe).toMatchObject({ status: 201 });
    expect(await s.sync()).toMatchObject({ created: 1, errors: [] });
  });

  const plain = (name: string, spec: Loose = {}) =>
    object('v1', 'Service', name, { spec: { ports: [{ port: 80 }], ...spec } });
  const user = (name: string) => deployment('web:1', { volumes: [{ name: 'keys', secret: { secretName: name } }] });

  test.each<[string, Loose, Loose[], Loose[]]>([
    ['it frees nothing', { 'services.loadbalancers': '0' }, [plain('old')], [plain('new', { type: 'LoadBalancer' })]],
    ['its successor is invalid', { services: '1' }, [plain('old')], [plain('new', { ports: [] }), plain('other')]],
    ['a workload uses it', { secrets: '1' }, [secret('old', {}), user('old')], [secret('new', {}), user('new')]],
  ])('the old one stays under a full quota if %s', async (_, hard, before, after) => {
    const s = new Scenario(cluster, { quota: quota(hard), all: list(...before) });
    await s.sync();
    await s.edit('resourcequotas/quota/status', { status: { hard, used: hard } });
    s.template('all', list(...after));
    await expect.poll(async () => (await s.plan()).errors[0]?.message).toContain('quota');
    expect(await s.sync()).toMatchObject({ deleted: 0, failed: 1 });
  });
});

test('an object is not deleted to be recreated if its successor would be refused', async () => {
  const scoped = (scope: string) => ({
    ...object('v1', 'ResourceQuota', 'quota', { spec: { hard: { pods: '1' }, scopes: [scope] } }),
    metadata: { name: 'quota', annotations: { 'kubestamp.dev/recreate': 'true' } },
  });
  const s = new Scenario(cluster, { quota: scoped('Terminating') });
  await s.sync();
  await webhook(cluster, [s.namespace()], ({ operation }) => ({ allowed: operation !== 'CREATE' }));
  s.template('quota', scoped('BestEffort'));
  expect(await s.sync()).toMatchObject({ failed: 1 });
  expect((await s.get('resourcequotas/quota'))?.spec.scopes).toEqual(['Terminating']);
});

test("a version that a CRD has dropped stops no repair, though another's field manager names it", async () => {
  const group = 'dropped.example.com';
  const widget = object(`${group}/v2`, 'Widget', 'one', { spec: { size: 1 } });
  const s = new Scenario(cluster, { crd: widgets(group, 'Namespaced', ['v2', 'v1']), widget });
  await s.sync();
  await s.edit(`${group}/v1/widgets/one`, { spec: { size: 9, colour: 'red' } });
  s.template('crd', widgets(group, 'Namespaced', ['v2']));
  s.template('widget', { ...widget, spec: { size: 9 } });
  await s.sync();
  await expect.poll(() => s.get(`${group}/v1/widgets/one`)).toBeUndefined();
  s.template('widget', { ...widget, spec: { size: 2 } });
  expect(await s.plan()).toMatchObject({ updated: 1, errors: [] });
  expect(await s.sync()).toMatchObject({ updated: 1, errors: [] });
  expect((await s.get(`${group}/v2/widgets/one`))?.spec).toEqual({ size: 2, colour: 'red' });
});

test('an aggregated role goes before its parts, and is taken back if the aggregator has made it again', async () => {
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { into: 'whole' } }] };
  const roles = list(
    object(RBAC, 'ClusterRole', 'part', { metadata: { labels: { into: 'whole' } }, rules }),
    object(RBAC, 'ClusterRole', 'whole', { aggregationRule }),
  );
  const s = new Scenario(cluster, { app: configMap('app'), roles });
  await s.sync();
  s.template('roles');
  const deletions = (await requestsDuring(cluster, () => s.sync())).filter(({ verb }) => verb === 'delete');
  expect(JSON.stringify(deletions)).toMatch(/whole.*part/);

  const bare = object(RBAC, 'ClusterRole', 'whole', { rules });
  await s.create(`/apis/${RBAC}/clusterroles`, bare, 'clusterrole-aggregation-controller');
  s.template('roles', roles);
  expect((await s.sync()).errors).toEqual([]);
  s.template('roles');
  expect(await s.sync()).toMatchObject({ deleted: 2, orphans: [] });
});

test('a token is written after its account', async () => {
  const metadata = { annotations: { 'kubernetes.io/service-account.name': 'z' } };
  const token = object('v1', 'Secret', 'a', { type: 'kubernetes.io/service-account-token', metadata });
  const s = new Scenario(cluster, { app: configMap('app'), robot: list(token, object('v1', 'ServiceAccount', 'z')) });
  const seen: string[] = [];
  await webhook(cluster, [s.namespace()], ({ operation, kind, dryRun }) => {
    if (kind.kind !== 'ConfigMap' && !dryRun) seen.push(`${operation} ${kind.kind}`);
    return {};
  });
  await s.sync();
  expect([...new Set(seen)]).toEqual(['CREATE ServiceAccount', 'CREATE Secret']);
});

test("a prune is put off, as waiting, when its own project changes during the pass, and not for another's", async () => {
  const s = new Scenario(cluster, { app: configMap('one') }, { projects: {} });
  let version = 0;
  const store = async (id: string) => {
    const project = { id, labels: { turn: `${++version}` }, values: {}, domains: {}, archived: false, version };
    await stored.put({ ...project, origin: 'table' }, 'updated');
  };
  const stored = (await s.fleet()).projects;
  for (const id of ['a', 'b']) await store(id);
  await s.sync();
  const remove = await webhook(cluster, [s.namespace()], () => store('a').then(() => ({})));
  s.template('app', configMap('two'));
  const errors = [{ project: 'a', state: 'waiting', message: expect.stringContaining('pruning waits') }];
  expect(await s.sync()).toMatchObject({ created: 2, deleted: 1, errors });
  await remove();
  expect(await s.sync()).toMatchObject({ deleted: 1, errors: [] });
});
