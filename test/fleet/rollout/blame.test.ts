import { expect, test } from 'vitest';
import { TRIGGERS } from '../../sources/controllers/tenant.ts';
import { binding, configMap, deployment, job, quota } from '../../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../../support/scenario.ts';
import { NOT_A_LABEL, settings, TEMPLATES } from './stopped-rollout.ts';

const cluster = useCluster();
const FINALIZED = { metadata: { finalizers: ['example.test/mine'] } };

/** The cluster is the first wave, and is on a good revision. */
async function canary(config: Loose = {}, templates: Loose = {}): Promise<Scenario> {
  const clusters = { east: { kubeconfig: { file: cluster.kubeconfigFile }, labels: { canary: 'yes' } } };
  const basics = { ...settings(), clusters, projects: { a: {}, b: {} }, projectValues: ['probe'] };
  const s = new Scenario(cluster, { ...TEMPLATES, ...templates }, { ...basics, ...config });
  if (s.config.controllers) s.config.controllers.cronTriggers.namespaces = [`*-${s.id}`];
  expect((await s.sync()).errors).toEqual([]);
  if (s.config.controllers) await expect.poll(() => s.get(TRIGGERS)).toBeDefined();
  return s;
}

async function store(s: Scenario, id: string, fields: Loose = {}): Promise<void> {
  const project = { id, origin: 'table', labels: {}, values: {}, domains: {}, archived: false, version: 1 };
  await (await s.fleet()).projects.put({ ...project, ...fields }, 'updated');
}

function trigger(s: Scenario, name: string, spec: Loose = {}): Promise<Loose> {
  const body = { metadata: { name }, spec: { schedule: '@yearly', service: { name: 'web' }, ...spec } };
  return s.create(TRIGGERS, { apiVersion: 'kubeless.io/v1beta1', kind: 'CronJobTrigger', ...body });
}

/** Syncs, and tells whether anything is wrong, and what has become of the rollout. */
async function roll(s: Scenario): Promise<{ isTroubled: boolean; verdict?: string; stopped?: string }> {
  const { errors } = await s.sync();
  const rollout = await (await s.fleet()).rollout.get();
  return { isTroubled: errors.length > 0, verdict: rollout?.current.verdict, stopped: rollout?.stopped };
}

/** An admission policy for the scenario's namespaces. It is in force once `probe` is refused. */
async function forbid(s: Scenario, resource: string, expression: string, probe: () => Promise<unknown>) {
  const base = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
  const resourceRules = [
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [resource] },
  ];
  const validations = [{ expression: `request.namespace != '${s.namespace()}' || !(${expression})` }];
  await s.create(`${base}ies`, {
    metadata: { name: s.id },
    spec: { matchConstraints: { resourceRules }, validations },
  });
  await s.create(`${base}ybindings`, {
    metadata: { name: s.id },
    spec: { policyName: s.id, validationActions: ['Deny'] },
  });
  await expect.poll(() => probe().then(String, String)).toContain('denied request');
}

const GOES_ON = { isTroubled: true, verdict: 'good', stopped: undefined };
const stopsAt = (owner: string) => ({ isTroubled: true, verdict: undefined, stopped: expect.stringContaining(owner) });

test.each<[string, (s: Scenario) => Promise<unknown>]>([
  ['a project that the server refuses', (s) => store(s, 'bad', { values: { probe: NOT_A_LABEL } })],
  ['a project that does not render', (s) => store(s, 'x'.repeat(63))],
  ['a finalizer', (s) => s.edit('configmaps/app', FINALIZED).then(() => s.delete('configmaps/app'))],
  ['an object that is made immutable', (s) => s.edit('configmaps/app', { immutable: true })],
  ['a terminating namespace', (s) => s.delete(`/api/v1/namespaces/${s.namespace()}`)],
  [
    'a quota that is used up',
    async (s) => {
      const full = { hard: { 'count/configmaps': '2' } };
      await s.create('resourcequotas', quota(full.hard));
      await s.edit('resourcequotas/quota/status', { status: { ...full, used: full.hard } });
    },
  ],
])('%s does not stop a revision, even one that waits, and a broken one still stops', async (_, meddle) => {
  const s = await canary({ rollout: [{ clusters: 'canary', timeout: 3600 }] });
  await meddle(s);
  s.config.values.size = 'large';
  s.template('more', configMap('more'));
  expect(await roll(s)).toEqual(GOES_ON);

  s.config.rollout = settings().rollout;
  s.config.projects.b = { values: { probe: NOT_A_LABEL } };
  expect(await roll(s)).toEqual(stopsAt('tenant/b/'));
});

test('a project that changes while the revision breaks it is no excuse', async () => {
  const s = await canary();
  await store(s, 'c', { values: { probe: '1' } });
  await s.sync();
  s.template('port', configMap('port-{{ probe }}', {}));
  for (const version of [2, 3]) {
    await store(s, 'c', { values: { probe: `UPPER${version}` }, version });
    expect(await roll(s)).toEqual(stopsAt('tenant/c/'));
  }
});

test('a binding that a tenant will not let go does not stop the revision that removes it', async () => {
  const s = await canary({}, { binding: binding() });
  const metadata = { annotations: { 'kubestamp.dev/keep': 'true' } };
  await s.edit('rbac.authorization.k8s.io/v1/rolebindings/binding', { metadata });
  s.template('binding');
  expect(await roll(s)).toEqual(GOES_ON);
});

test('a Job that has failed stops the revision that changed it, even in one tenant', async () => {
  const s = await canary();
  s.template('job', job());
  await s.sync();
  const startTime = new Date().toISOString();
  const end = (project: string, types: string[], more: Loose) => {
    const conditions = types.map((type) => ({ type, status: 'True', reason: 'BackoffLimitExceeded' }));
    return s.edit(s.pathOf('batch/v1/jobs/migrate/status', project), { status: { startTime, conditions, ...more } });
  };
  const complete = (project: string) => end(project, ['SuccessCriteriaMet', 'Complete'], { completionTime: startTime });
  for (const project of ['a', 'b']) await complete(project);
  expect(await roll(s)).toMatchObject({ verdict: 'good' });

  s.template('job', job('migrate:2', { annotations: { 'kubestamp.dev/recreate': 'true' } }));
  await s.sync();
  await complete('b');
  await end('a', ['FailureTarget', 'Failed'], {});
  expect(await roll(s)).toEqual(stopsAt('has failed: BackoffLimitExceeded'));
});

test('a Deployment past its deadline stops the revision that changed it, and ends its wait', async () => {
  const s = await canary();
  s.template('web', deployment());
  await s.sync();
  const conditions = [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
  for (const project of ['a', 'b'])
    await s.edit(s.pathOf('apps/v1/deployments/web/status', project), {
      status: { observedGeneration: 1, conditions },
    });
  s.config.rollout = [{ clusters: 'canary', timeout: 3600 }];
  expect(await roll(s)).toEqual(stopsAt('has failed: ProgressDeadlineExceeded'));
});

test('a fight that begins while a revision waits does not hold it up', async () => {
  const s = await canary();
  s.config.values.size = 'large';
  s.template('gate', configMap('gate', {}, { annotations: { 'kubestamp.dev/ready': 'has(self.immutable)' } }));
  for (let round = 0; round < 7; round++) {
    await s.sync();
    await s.edit('configmaps/app', { data: { size: 'mine' } });
  }
  await s.edit('configmaps/gate', { immutable: true });
  expect(await roll(s)).toMatchObject({ verdict: undefined });
  await s.edit(s.pathOf('configmaps/gate', 'b'), { immutable: true });
  expect(await roll(s)).toEqual(GOES_ON);
});

test("tenants' triggers stop no revision, and an image that is refused does", async () => {
  const s = await canary({ controllers: { cronTriggers: {} } });
  await trigger(s, 'good');
  await s.sync();
  await trigger(s, 'schedule', { schedule: 'every night' });
  await trigger(s, 'waits', { service: undefined, 'function-name': 'absent' });
  s.config.controllers.cronTriggers.image = 'curl:2';
  expect(await roll(s)).toEqual(GOES_ON);

  s.config.controllers.cronTriggers.image = 'banned';
  const image = "object.spec.jobTemplate.spec.template.spec.containers[0].image == 'banned'";
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'c', image: 'banned' }] } };
  const probe = {
    metadata: { generateName: 'probe' },
    spec: { schedule: '@yearly', jobTemplate: { spec: { template } } },
  };
  await forbid(s, 'cronjobs', image, () => s.create('batch/v1/cronjobs', probe));
  expect(await roll(s)).toEqual(stopsAt('/good'));
});

test('a status that cannot be written fails that resource alone, whose children are still repaired', async () => {
  const s = await canary({ controllers: { cronTriggers: {} } });
  for (const name of ['mute', 'probe']) await trigger(s, name);
  await forbid(s, 'cronjobtriggers/status', 'true', () =>
    s.edit(`${TRIGGERS}/probe/status`, { status: { cronJob: `${Math.random()}` } }),
  );
  await s.delete(`${TRIGGERS}/probe`);
  s.config.values.size = 'large';
  expect(await roll(s)).toEqual(GOES_ON);
  const owner = `cron-trigger/${s.namespace()}/mute`;
  expect((await s.sync()).errors).toMatchObject([{ owner, message: expect.stringContaining('cannot report on') }]);
  expect(await s.summary(owner)).toMatchObject({ state: 'failed', failures: undefined });
});
