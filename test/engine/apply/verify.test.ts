import { describe, expect, test } from 'vitest';
import { webhook } from '../../support/admission.ts';
import { configMap, deployment, folderOf, job, list, object, projects, secret } from '../../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster();

const WEB = 'apps/v1/deployments/web';
const AT_REST = { created: 0, updated: 0, repaired: 0, errors: [] };

const service = (spec: Loose = {}) => object('v1', 'Service', 'web', { spec: { ports: [{ port: 80 }], ...spec } });

describe('a field that the template drops, and the server would keep,', () => {
  test("goes from a CronJob's Pods, with state or without", async () => {
    const nightly = (account: Loose) => {
      const jobTemplate = { spec: job().spec };
      Object.assign(jobTemplate.spec.template.spec, account);
      return object('batch/v1', 'CronJob', 'nightly', { spec: { schedule: '0 0 * * *', jobTemplate } });
    };
    const s = new Scenario(cluster, { nightly: nightly({}) });
    for (const forget of [() => {}, () => s.loseState()]) {
      s.template('nightly', nightly({ serviceAccountName: 'powerful' }));
      await s.sync();
      s.template('nightly', nightly({}));
      await forget();
      expect(await s.sync()).toMatchObject({ updated: 1, errors: [] });
      expect(JSON.stringify((await s.get('batch/v1/cronjobs/nightly'))?.spec)).not.toContain('powerful');
    }
  });

  test('is named if it cannot go, as in a Service that was headless', async () => {
    const s = new Scenario(cluster, { web: service({ clusterIP: 'None' }) });
    await s.sync();
    s.template('web', service());
    const errors = [{ state: 'failed', message: expect.stringMatching(/clusterIP.*recreate/) }];
    expect(await s.plan()).toMatchObject({ errors });
    for (const _ of [1, 2]) expect(await s.sync()).toMatchObject({ errors });
  });
});

test('a null or an empty placeholder leaves the field to whoever fills it', async () => {
  const bundle = (note: string) => configMap('bundle', { 'ca.crt': '', note });
  const s = new Scenario(cluster, { bundle: bundle('one'), web: service({ sessionAffinity: null }) });
  await s.sync();
  const filled = { data: { 'ca.crt': 'PEM' } };
  await s.edit('configmaps/bundle', filled, 'injector');
  await s.edit('services/web', { spec: { sessionAffinity: 'ClientIP' } }, 'tuner');
  expect(await s.sync()).toMatchObject(AT_REST);
  s.template('bundle', bundle('two'));
  expect(await s.sync()).toMatchObject({ updated: 1, errors: [] });
  await s.loseState();
  expect(await s.sync({ verify: 'all' })).toMatchObject(AT_REST);
  expect(await s.get('configmaps/bundle')).toMatchObject(filled);
  expect((await s.get('services/web'))?.spec.sessionAffinity).toBe('ClientIP');
});

describe('what a faulty webhook did is undone once it has gone', () => {
  async function spoiled() {
    const others = list(...['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'].map((name) => configMap(name)));
    const s = new Scenario(cluster, { others, token: secret('token', { key: 'right' }), web: deployment() });
    const patches: Loose = {
      Secret: [{ op: 'replace', path: '/data/key', value: btoa('wrong') }],
      Deployment: [{ op: 'add', path: '/spec/template/spec/hostNetwork', value: true }],
    };
    const remove = await webhook(cluster, [s.namespace()], ({ kind }) => ({ patch: patches[kind.kind] }));
    await s.sync();
    expect(await s.sync({ verify: 'all' })).toMatchObject(AT_REST);
    await remove();
    return s;
  }

  async function expectMended(s: Scenario) {
    expect((await s.get('secrets/token'))?.data.key).toBe(btoa('right'));
    expect((await s.get(WEB))?.spec.template.spec).not.toHaveProperty('hostNetwork');
  }

  test('within as many passes as it takes to sample each object', async () => {
    const s = await spoiled();
    for (const _ of [1, 2, 3]) {
      await s.restart();
      await s.sync();
    }
    await expectMended(s);
  });

  test('at once by --verify', async () => {
    const s = await spoiled();
    expect(await s.sync({ verify: 'all' })).toMatchObject({ repaired: 2, errors: [] });
    await expectMended(s);
  });
});

describe("the server's warnings", () => {
  const warning = ({ kind, name }: Loose) =>
    kind.kind === 'ConfigMap' ? { warnings: [`"${name}" has no cost centre`] } : {};

  test('are told once for each cause by plan, sync and status, until the template is mended', async () => {
    const s = new Scenario(cluster, { base: service() }, { projects: projects(3) });
    await s.sync();
    const namespaces = ['p0', 'p1', 'p2'].map((id) => s.namespace(id));
    await webhook(cluster, namespaces, (request) => (request.object.data?.centre ? {} : warning(request)));
    s.template('app', configMap('app'));
    const warnings = [expect.stringMatching(/p0-.*app and 2 more: "app" has no cost centre$/)];
    expect(await s.plan()).toMatchObject({ warnings });
    for (const _ of [1, 2]) expect(await s.sync()).toMatchObject({ warnings, errors: [] });
    expect((await s.cli('status', '--json')).json).toMatchObject({ warnings });
    s.template('app', configMap('app', { centre: '7' }));
    expect(await s.plan()).toMatchObject({ warnings: [] });
    expect(await s.sync()).toMatchObject({ warnings: [] });
  });

  test.each([undefined, 'all' as const])('follow a policy that comes and goes (verify: %s)', async (verify) => {
    const s = new Scenario(cluster, { app: configMap('app') });
    await s.sync();
    const remove = await webhook(cluster, [s.namespace()], warning);
    expect(await s.sync({ verify })).toMatchObject({ ...AT_REST, warnings: [expect.stringContaining('cost centre')] });
    await remove();
    expect(await s.sync({ verify })).toMatchObject({ ...AT_REST, warnings: [] });
  });

  test('stay if the server gives them only about a new object', async () => {
    const s = new Scenario(cluster, {
      web: deployment('web:1', { nodeSelector: { 'beta.kubernetes.io/os': 'linux' } }),
    });
    for (const verify of [undefined, undefined, 'all'] as const)
      expect((await s.sync({ verify })).warnings).toEqual([expect.stringContaining('deprecated')]);
  });

  test('repeat no secret', async () => {
    const templates = {
      base: service(),
      token: secret('token', { key: 'hunter2' }),
      app: configMap('app', { key: '{{ password }}' }),
    };
    const s = new Scenario(cluster, templates, { values: { password: { file: './password' } } });
    s.write({ password: 'swordfish' });
    await webhook(cluster, [s.namespace()], ({ object: { data } }) => {
      return data ? { warnings: [`weak: ${data.key} ${btoa(data.key)} ${data.key.toUpperCase()}`] } : {};
    });
    const told = [await s.sync(), await s.plan(), await s.summary()];
    expect(told[0]).toMatchObject({ errors: [], warnings: [expect.any(String), expect.any(String)] });
    expect(JSON.stringify(told)).not.toMatch(
      new RegExp(`swordfish|hunter2|${btoa('hunter2')}|${btoa('swordfish')}`, 'i'),
    );
  });
});

describe('a workload that has given up', () => {
  const NEVER_MS = 3_600_000;
  const failedJob = () => {
    const conditions = ['FailureTarget', 'Failed'].map((type) => ({
      type,
      status: 'True',
      reason: 'DeadlineExceeded',
    }));
    return { status: { startTime: '2024-01-01T00:00:00Z', conditions } };
  };
  const stuck = (observedGeneration: number) => {
    const conditions = [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
    return { status: { observedGeneration, replicas: 2, updatedReplicas: 1, conditions } };
  };
  const failure = (reason: string) => ({ state: 'failed', message: expect.stringContaining(`has failed: ${reason}`) });

  test('has failed though it was once ready, until its template changes', async () => {
    const s = new Scenario(cluster, { web: deployment() });
    await s.sync();
    const ready = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await s.edit(`${WEB}/status`, { status: { observedGeneration: 1, ...ready } });
    await s.sync();
    await s.edit(`${WEB}/status`, stuck(1));
    for (const forget of [() => s.restart(), () => s.loseState(), () => {}]) {
      expect((await s.sync()).errors).toMatchObject([failure('ProgressDeadlineExceeded')]);
      await forget();
    }
    s.template('web', deployment('web:2'));
    expect(await s.sync()).toMatchObject({ updated: 1, errors: [] });
  });

  test('ends the wait of all that depends on it', async () => {
    const profiles = {
      schema: { per: 'cluster', templates: './schema' },
      app: { templates: './app', dependsOn: ['schema'] },
    };
    const s = new Scenario(cluster, {}, { profiles });
    s.write({
      ...folderOf('schema', { job: job('migrate:1', { namespace: 'default' }) }),
      ...folderOf('app', { app: configMap('app') }),
    });
    expect(await s.sync()).toMatchObject({ failed: 0, waiting: 1 });
    await s.edit('/apis/batch/v1/namespaces/default/jobs/migrate/status', failedJob());
    const { errors } = await s.sync({ waitMs: NEVER_MS });
    expect(errors).toContainEqual(expect.objectContaining(failure('DeadlineExceeded')));
    expect(await s.get('configmaps/app')).toBeUndefined();
  });
});

test("a plan has the server's warnings for an object in a namespace that is yet to be made", async () => {
  const s = new Scenario(cluster, { endpoints: object('v1', 'Endpoints', 'old') });
  expect((await s.plan()).warnings).toEqual([expect.stringContaining('v1 Endpoints is deprecated')]);
});
