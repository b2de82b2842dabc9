import { describe, expect, test } from 'vitest';
import { isWrite } from '../../../scripts/local/audit.ts';
import { webhook } from '../../support/admission.ts';
import { binding, configMap, job, NAMESPACE, object, projects, quota, widgets } from '../../support/objects.ts';
import { type Loose, requestsDuring, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster({ audit: true });

const RECREATE = { annotations: { 'kubestamp.dev/recreate': 'true' } };
const service = (name: string, spec: Loose = {}): Loose =>
  object('v1', 'Service', name, { spec: { ports: [{ port: 80 }], ...spec } });
const pod = (container: Loose = {}): Loose =>
  object('v1', 'Pod', 'pod', {
    spec: { serviceAccountName: 'runner', containers: [{ name: 'main', image: 'a', ...container }] },
  });

/** Plans and then syncs, which must come out alike. */
async function planned(s: Scenario) {
  const [plan, sync] = [await s.plan(), await s.sync()];
  const outcomeOf = ({ created, updated, errors }: typeof plan | typeof sync) => ({
    created,
    updated,
    failed: errors.map(({ owner, state }) => `${owner} ${state}`),
  });
  expect(outcomeOf(plan)).toEqual(outcomeOf(sync));
  return { ...plan, sync };
}

describe('in a namespace that is yet to be made', () => {
  test('an invalid guardrail fails in the words of sync, and access is withheld', async () => {
    const s = new Scenario(cluster, { quota: quota({ 'limits.memory': '16GB' }), team: binding() });
    const { errors, created, sync } = await planned(s);
    expect([created, errors]).toEqual([1, sync.errors]);
    expect(errors[0]?.message).toMatch(/quantities must match.*withheld until ResourceQuota/s);
  });

  test("tenants that are alike share a dry run, and one's bad value or long name is found", async () => {
    const long = 'l'.repeat(45);
    const s = new Scenario(
      cluster,
      { quota: quota({ pods: '{{ pods }}' }), web: service('{{ project }}-with-a-rather-long-end'), team: binding() },
      { values: { pods: '1' }, projects: { ...projects(30), p17: { values: { pods: 'many' } }, [long]: {} } },
    );
    const requests = await requestsDuring(cluster, async () => {
      expect((await s.plan()).errors).toMatchObject([
        { project: 'p17', message: expect.stringContaining('quantities must match') },
        { project: long, message: expect.stringContaining('no more than 63') },
      ]);
    });
    expect(requests.filter(isWrite)).toEqual([]);
    expect(requests.filter(({ dryRun, resource }) => dryRun && resource !== 'namespaces').length).toBeLessThan(12);
  });

  test('a name that the stand-in has already is no obstacle, and hides no fault', async () => {
    await cluster.api('POST', '/api/v1/namespaces/default/services', service('taken'));
    const s = new Scenario(
      cluster,
      { web: service('taken', { type: '{{ type }}' }) },
      { values: { type: 'NodePort' } },
    );
    s.config.projects.b = { values: { type: 'Nope' } };
    expect(await planned(s)).toMatchObject({
      errors: [{ project: 'b', message: expect.stringContaining('Service "taken" is invalid: spec.type') }],
      warnings: [],
    });
  });

  test("the stand-in's own policies, accounts and limits fail nothing, and are a warning", async () => {
    const s = new Scenario(cluster, { account: object('v1', 'ServiceAccount', 'runner'), pod: pod() });
    s.template('app', configMap('app'));
    await webhook(cluster, ['default'], ({ name }) => ({ allowed: name !== 'app', status: { code: 422 } }));
    expect(await planned(s)).toMatchObject({
      errors: [],
      warnings: [
        expect.stringMatching(/ConfigMap \S+ could not be checked in full: .*example.com" refuses it/),
        expect.stringMatching(/Pod \S+ could not be checked in full/),
      ],
    });
  });

  test('a policy fails the plan only where it is sure to reach', async () => {
    const namespace = { ...NAMESPACE, metadata: { ...NAMESPACE.metadata, labels: { exempt: 'by-{{ project }}' } } };
    const s = new Scenario(cluster, { namespace, app: configMap('banned', { size: '{{ size }}' }) });
    s.config.projects = { a: { values: { size: 'l' } }, b: { values: { size: 'xl' } } };
    const api = 'admissionregistration.k8s.io/v1';
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];
    const policy = {
      matchConstraints: { resourceRules },
      validations: [{ expression: 'object.metadata.name != "banned"' }],
    };
    const namespaceSelector = { matchExpressions: [{ key: 'exempt', operator: 'NotIn', values: ['by-b'] }] };
    const bound = { policyName: 'ban', validationActions: ['Deny'], matchResources: { namespaceSelector } };
    await s.create(
      `/apis/${api}/validatingadmissionpolicies`,
      object(api, 'ValidatingAdmissionPolicy', 'ban', { spec: policy }),
    );
    await s.create(
      `/apis/${api}/validatingadmissionpolicybindings`,
      object(api, 'ValidatingAdmissionPolicyBinding', 'ban', { spec: bound }),
    );
    await expect.poll(async () => (await s.plan()).errors, { timeout: 10_000 }).not.toEqual([]);
    expect(await planned(s)).toMatchObject({
      errors: [{ project: 'a', message: expect.stringContaining("ValidatingAdmissionPolicy 'ban'") }],
      warnings: [expect.stringContaining('"ban" refuses it in the namespace default')],
    });
  });

  test("a Pod is validated without its account, and not held to the stand-in's default limit", async () => {
    const limits = [{ type: 'Container', default: { cpu: '1' } }];
    await cluster.api('POST', '/api/v1/namespaces/default/serviceaccounts', object('v1', 'ServiceAccount', 'default'));
    await cluster.api(
      'POST',
      '/api/v1/namespaces/default/limitranges',
      object('v1', 'LimitRange', 'l', { spec: { limits } }),
    );
    const container = { name: '{{ container }}', resources: { requests: { cpu: '2' } } };
    const s = new Scenario(
      cluster,
      { account: object('v1', 'ServiceAccount', 'runner'), pod: pod(container) },
      { projects: { a: { values: { container: 'main' } }, b: { values: { container: 'Not_valid' } } } },
    );
    expect((await planned(s)).errors).toMatchObject([{ project: 'b', message: expect.stringContaining('Not_valid') }]);
  });

  test('the login of the printed role is enough, and one with less fails', async () => {
    const rbac = 'rbac.authorization.k8s.io';
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['*'] }];
    const s = new Scenario(cluster, {
      role: object(`${rbac}/v1`, 'Role', 'runner', { rules }),
      team: { ...binding(), roleRef: { apiGroup: rbac, kind: 'Role', name: 'runner' } },
    });
    s.config.clusters.east.kubeconfig.file = './kubeconfig';
    s.write({ kubeconfig: cluster.kubeconfigFor('alice') });
    const role = JSON.parse(await cluster.kubectl(['apply', '-f', '-', '-o', 'json'], (await s.cli('rbac')).stdout));
    await cluster.kubectl([
      'create',
      'clusterrolebinding',
      'alice',
      '--user=alice',
      `--clusterrole=${role.metadata.name}`,
    ]);
    await expect.poll(() => s.plan()).toMatchObject({ created: 3, errors: [], warnings: [] });
    s.template('team', binding('cluster-admin'));
    expect((await planned(s)).errors).toMatchObject([{ message: expect.stringContaining('attempting to grant') }]);
  });
});

describe('an object that would be recreated', () => {
  test('fails if its successor would be refused', async () => {
    const s = new Scenario(cluster, { job: job('old', RECREATE) });
    await s.sync();
    s.template('job', job('new', RECREATE));
    expect(await s.plan()).toMatchObject({ changes: [{ note: 'recreated' }], errors: [], warnings: [] });
    await webhook(cluster, [s.namespace()], ({ operation }) => ({ allowed: operation !== 'CREATE' }));
    expect((await planned(s)).errors).toMatchObject([{ message: expect.stringContaining('denied the request') }]);
  });

  test('does not fail for what its predecessor holds', async () => {
    const web = (clusterIP: string): Loose => ({
      ...service('web', { type: 'NodePort', clusterIP, ports: [{ port: 80, nodePort: 30_080 }] }),
      metadata: { name: 'web', ...RECREATE },
    });
    const s = new Scenario(cluster, { web: web('10.96.0.20') });
    await s.sync();
    s.template('web', web('10.96.0.21'));
    expect(await planned(s)).toMatchObject({ updated: 1, errors: [] });
  });
});

test('a Pod that a guardrail refuses passes once the same plan lifts that guardrail', async () => {
  const labelled = (level: string): Loose => ({
    ...NAMESPACE,
    metadata: { ...NAMESPACE.metadata, labels: { 'pod-security.kubernetes.io/enforce': level } },
  });
  const s = new Scenario(cluster, {
    namespace: labelled('restricted'),
    account: object('v1', 'ServiceAccount', 'runner'),
  });
  await s.sync();
  s.template('pod', pod());
  expect((await s.plan()).errors).toMatchObject([{ message: expect.stringContaining('violates PodSecurity') }]);
  s.template('namespace', labelled('baseline'));
  expect(await s.plan()).toMatchObject({ errors: [], warnings: [expect.stringContaining('changes the guardrail')] });
});

describe('a custom resource whose CRD is in the same plan', () => {
  test('fails at a version that the CRD does not serve, which sync does not wait for', async () => {
    const s = new Scenario(cluster, {
      crd: widgets('old.example.com', 'Namespaced', ['v1beta1']),
      widget: object('old.example.com/v1', 'Widget', 'w'),
    });
    const requests = await requestsDuring(cluster, async () => {
      const { errors, sync } = await planned(s);
      expect(errors).toEqual(sync.errors);
      expect(errors[0]?.message).toMatch(/does not serve Widget in old.example.com\/v1; use old.example.com\/v1beta1$/);
    });
    expect(requests.length).toBeLessThan(80);
  });

  test('is held to its schema, with its defaults', async () => {
    const crd = widgets('strict.example.com');
    const spec = {
      type: 'object',
      required: ['size', 'colour'],
      properties: { size: { type: 'integer', maximum: 5 }, colour: { type: 'string', default: 'red' } },
      'x-kubernetes-validations': [{ rule: 'self.size != 3' }, { rule: 'self.size > oldSelf.size' }],
    };
    crd.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
    const specs = { good: { size: 1 }, large: { size: 9 }, three: { size: 3 }, odd: { size: 1, shape: 'x' }, bare: {} };
    const resources = Object.entries(specs).map(([name, spec]) => [
      name,
      object('strict.example.com/v1', 'Widget', name, { spec }),
    ]);
    const { errors, created, warnings } = await planned(
      new Scenario(cluster, { crd, ...Object.fromEntries(resources) }),
    );
    expect([created, warnings]).toEqual([3, [expect.stringMatching(/Widget \S+good .* only its schema was tried/)]]);
    expect(errors[0]?.message.split('\n')).toEqual([
      expect.stringMatching(/bare .*spec.size: Required/),
      expect.stringMatching(/large .*less than or equal to 5/),
      expect.stringMatching(/odd .*a field that the schema lacks/),
      expect.stringMatching(/three .*self.size != 3/),
    ]);
  });

  test('is withheld while a guardrail fails', async () => {
    const s = new Scenario(cluster, {
      crd: widgets('held.example.com'),
      widget: object('held.example.com/v1', 'Widget', 'w'),
      quota: quota({ pods: 'many' }),
    });
    expect((await planned(s)).errors[0]?.message).toMatch(/Widget .* withheld until ResourceQuota/);
  });
});
