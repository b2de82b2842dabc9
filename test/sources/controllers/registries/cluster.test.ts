import { expect, test } from 'vitest';
import { isWrite } from '../../../../scripts/local/audit.ts';
import { type Loose, requestsDuring, useCluster } from '../../../support/scenario.ts';
import { DEFINITIONS, REGISTRIES, Tenant } from '../tenant.ts';

const cluster = useCluster({ audit: true });
const HOST = 'registry.example.test:5000';
const DIRECT = { direct: { host: HOST } };
const OFFERED = { 'kubestamp.dev/registry-secret': 'true' };
const DEFINITION = `${DEFINITIONS}/registries.reposure.puccini.cloud`;
const POD = 'pods/reposure-surrogate-r';

async function tenantWith(settings?: Loose): Promise<Tenant> {
  const tenant = await Tenant.of(cluster, 'registries', settings);
  await tenant.sync();
  await tenant.served(REGISTRIES);
  return tenant;
}

const writesOf = async (tenant: Tenant) => (await requestsDuring(cluster, () => tenant.sync())).filter(isWrite);
const dockerConfig = (password: string, host = HOST) => ({
  type: 'kubernetes.io/dockerconfigjson',
  stringData: { '.dockerconfigjson': JSON.stringify({ auths: { [host]: { username: 'ada', password } } }) },
});
const offer = (tenant: Tenant, name: string, secret: Loose) =>
  tenant.create('secrets', { ...secret, metadata: { name, labels: OFFERED, ...secret.metadata } });

/** The spooler's settings, with references resolved as the kubelet would. */
async function settingsOf(tenant: Tenant, path = POD): Promise<Loose> {
  const settings: Loose = {};
  for (const { name, value, valueFrom } of (await tenant.get(path))?.spec.containers[0].env ?? []) {
    const reference = valueFrom?.secretKeyRef;
    const resolved = reference ? atob((await tenant.get(`secrets/${reference.name}`))?.data[reference.key]) : value;
    if (name.startsWith('REPOSURE')) settings[name.replace('REPOSURE_REGISTRY_SPOOLER_', '')] = resolved;
  }
  return settings;
}

test('a Registry gets the Pod that Reposure expects, with its credentials by reference', async () => {
  const tenant = await tenantWith({ image: 'example.test/surrogate:1' });
  await offer(tenant, 'login', dockerConfig('hunter2-password'));
  await offer(tenant, 'tls', { stringData: { 'tls.crt': 'certificate', 'tls.key': 'private' } });
  await offer(tenant, 'unused', dockerConfig('another'));
  await tenant.registry('r', { ...DIRECT, authorizationSecret: 'login', authenticationSecret: 'tls' });
  const plan = await tenant.plan();
  expect(plan).toMatchObject({ created: 2, errors: [] });
  expect(await tenant.sync()).toMatchObject({ created: 2, errors: [] });

  const pod = await tenant.get(POD);
  expect(pod?.metadata.labels['app.kubernetes.io/name']).toBe('reposure-surrogate-r');
  expect(pod?.spec).toMatchObject({
    containers: [{ name: 'surrogate', image: 'example.test/surrogate:1', readinessProbe: { httpGet: { port: 8086 } } }],
    volumes: [{ name: 'spool' }, { secret: { secretName: 'tls', items: [{ key: 'tls.crt' }] } }],
  });
  expect(await settingsOf(tenant)).toEqual({
    registry: HOST,
    verbose: '2',
    certificate: '/tls/tls.crt',
    username: 'ada',
    password: 'hunter2-password',
  });
  const registry = await tenant.get(`${REGISTRIES}/r`);
  expect(registry?.status).toMatchObject({ surrogatePod: 'reposure-surrogate-r', conditions: [{ status: 'True' }] });
  const summary = await tenant.summary(`registry/${tenant.namespace()}/r`);
  expect(JSON.stringify([pod, registry, plan, summary, await tenant.all('events')])).not.toMatch(/hunter2|aHVudGVyMi/);

  const requests = await requestsDuring(cluster, () => tenant.sync());
  expect(requests.filter((each) => isWrite(each) || (each.resource === 'secrets' && each.verb === 'get'))).toEqual([]);
});

test.each([
  ['a token', { type: 'kubernetes.io/service-account-token', stringData: { token: 'abc' } }, { token: 'abc' }],
  [
    'an old Docker configuration',
    { type: 'kubernetes.io/dockercfg', stringData: { '.dockercfg': `{"${HOST}":{"username":"u","password":"pw"}}` } },
    { username: 'u', password: 'pw' },
  ],
  [
    'what docker login saves',
    {
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': `{"auths":{"https://${HOST}/v1/":{"auth":"${btoa('u:p:w')}"}}}` },
    },
    { username: 'u', password: 'p:w' },
  ],
])('credentials come from %s', async (_, secret, credentials) => {
  const tenant = await tenantWith();
  const metadata = { annotations: { 'kubernetes.io/service-account.name': 'default' } };
  await offer(tenant, 'login', { ...secret, metadata });
  await tenant.registry('r', { ...DIRECT, authorizationSecret: 'login' });
  expect((await tenant.sync()).errors).toEqual([]);
  expect(await settingsOf(tenant)).toEqual({ registry: HOST, verbose: '2', ...credentials });
});

test('the Pod is replaced when the credentials, the address or the spec change, and when it is evicted', async () => {
  const tenant = await tenantWith();
  const service = (clusterIP: string) => ({ metadata: { name: 's' }, spec: { clusterIP, ports: [{ port: 80 }] } });
  await tenant.create('services', service('10.96.0.21'));
  await offer(tenant, 'login', dockerConfig('first-password', '10.96.0.21:80'));
  await tenant.registry('r', { indirect: { service: 's', port: 80 }, authorizationSecret: 'login' });
  const uids = new Set<string>();
  const replaced = async (): Promise<Loose> => {
    expect((await tenant.sync()).errors).toEqual([]);
    const { uid } = (await tenant.get(POD))?.metadata ?? {};
    expect([...uids, undefined]).not.toContain(uid);
    uids.add(uid);
    return settingsOf(tenant);
  };
  expect(await replaced()).toMatchObject({ registry: '10.96.0.21:80', password: 'first-password' });

  await tenant.edit('secrets/login', dockerConfig('second-password', '10.96.0.21:80'));
  expect(JSON.stringify(await tenant.plan())).not.toMatch(/-password|c2Vjb25k|Zmlyc3Q/);
  expect(await replaced()).toMatchObject({ password: 'second-password' });

  await tenant.edit(`${REGISTRIES}/r`, { spec: { authorizationSecret: null } });
  expect(await replaced()).toEqual({ registry: '10.96.0.21:80', verbose: '2' });
  expect(await tenant.childOf('r', 'secrets')).toBeUndefined();

  await tenant.delete('services/s');
  await tenant.create('services', service('10.96.0.22'));
  expect(await replaced()).toMatchObject({ registry: '10.96.0.22:80' });

  await tenant.edit(`${POD}/status`, { status: { phase: 'Failed', reason: 'Evicted' } });
  await replaced();
  await tenant.delete(POD);
  await replaced();
});

test('with no state the Pod stays, also one of an earlier release, unless what it was given has changed', async () => {
  const tenant = await tenantWith();
  const pem = (body: string) => ({ 'tls.crt': `-----BEGIN CERTIFICATE-----\n${body}\n-----END CERTIFICATE-----` });
  await offer(tenant, 'login', dockerConfig('first-password'));
  await offer(tenant, 'tls', { stringData: pem('one') });
  await tenant.registry('r', { ...DIRECT, authorizationSecret: 'login', authenticationSecret: 'tls' });
  await tenant.sync();
  const isReplaced = async (): Promise<boolean> => {
    const before = await tenant.get(POD);
    await tenant.loseState();
    expect((await tenant.sync()).errors).toEqual([]);
    return (await tenant.get(POD))?.metadata.uid !== before?.metadata.uid;
  };
  await tenant.loseState();
  expect(await tenant.plan()).toMatchObject({ created: 0, updated: 0, repaired: 0, deleted: 0 });
  for (const name of ['login', 'tls'])
    await tenant.edit(`secrets/${name}`, { metadata: { labels: { a: 'b' } } }, 'other');
  expect(await isReplaced()).toBe(false);
  const requests = await requestsDuring(cluster, () => tenant.sync());
  expect(requests.filter((each) => isWrite(each) || (each.resource === 'secrets' && each.verb === 'get'))).toEqual([]);

  const copy = `secrets/${(await tenant.childOf('r', 'secrets'))?.metadata.name}`;
  const annotations = { 'kubestamp.dev/basis': null, 'kubestamp.dev/revision': null };
  for (const path of [POD, copy]) await tenant.edit(path, { metadata: { annotations } });
  expect(await isReplaced()).toBe(false);

  await tenant.edit('secrets/tls', { stringData: pem('two') });
  expect(await isReplaced()).toBe(true);
  await tenant.edit('secrets/login', dockerConfig('second-password'));
  expect(await isReplaced()).toBe(true);

  // As a pass leaves it that is killed between the Secret and the Pod.
  await tenant.edit('secrets/login', dockerConfig('third-password'));
  const metadata = { annotations: { 'kubestamp.dev/revision': 'next' } };
  await tenant.edit(copy, { metadata, stringData: { password: 'third-password' } });
  expect(await isReplaced()).toBe(true);
});

test('what is wrong with a Registry shows on it alone, and no Secret is read that is not offered to it', async () => {
  const [tenant, neighbour] = [await tenantWith(), await tenantWith()];
  await offer(neighbour, 'theirs', dockerConfig('their-password'));
  await tenant.create('secrets', { metadata: { name: 'private' }, ...dockerConfig('private-password') });
  await offer(tenant, 'opaque', { stringData: { password: 'opaque-password' } });
  await offer(tenant, 'elsewhere', dockerConfig('other-password', 'other.example.test'));
  await tenant.create('services', { metadata: { name: 'headless' }, spec: { clusterIP: 'None' } });
  const cases: [Loose, string][] = [
    [DIRECT, 'Synced'],
    [{ ...DIRECT, authorizationSecret: 'private' }, 'SecretNotFound'],
    [{ ...DIRECT, authenticationSecret: 'private' }, 'SecretNotFound'],
    [{ ...DIRECT, authorizationSecret: 'theirs' }, 'SecretNotFound'],
    [{ ...DIRECT, authorizationSecret: 'opaque' }, 'InvalidSecret'],
    [{ ...DIRECT, authenticationSecret: 'opaque' }, 'InvalidSecret'],
    [{ ...DIRECT, authorizationSecret: 'elsewhere' }, 'InvalidSecret'],
    [{ indirect: { service: 'absent', port: 80 } }, 'ServiceNotFound'],
    [{ indirect: { service: 'headless', port: 80 } }, 'InvalidService'],
    [{ direct: { host: 'https://example.test/' } }, 'InvalidRegistry'],
    [{}, 'InvalidRegistry'],
  ];
  for (const [index, [spec]] of cases.entries()) await tenant.registry(`r${index}`, spec);
  const requests = await requestsDuring(cluster, () => tenant.sync());
  const conditions = await Promise.all(cases.map((_, index) => tenant.ready(REGISTRIES, `r${index}`)));
  expect(conditions.map((condition) => condition?.reason)).toEqual(cases.map(([, reason]) => reason));
  expect(JSON.stringify(conditions)).not.toContain('-password');
  expect(await tenant.all('pods')).toHaveLength(1);
  const read = requests.filter(({ resource, verb }) => resource === 'secrets' && verb === 'get');
  expect(read.map(({ name }) => name).sort()).toEqual(['elsewhere', 'opaque']);
  expect(await writesOf(tenant)).toEqual([]);
});

test("no Pod is given a Secret that merely has the name of the Registry's own", async () => {
  const tenant = await tenantWith();
  await offer(tenant, 'login', dockerConfig('a-password'));
  await tenant.registry('r', { ...DIRECT, authorizationSecret: 'login' });
  const name = (await tenant.plan()).changes.find(({ object }) => object.kind === 'Secret')?.object.metadata.name;
  await tenant.create('secrets', { metadata: { name }, stringData: { password: 'theirs' } });
  expect(await tenant.sync()).toMatchObject({ failed: 1, created: 0 });
  expect(await tenant.all('pods')).toEqual([]);
});

test('a long name fits, and deleting many Registries needs no confirmation', async () => {
  const tenant = await tenantWith();
  for (let index = 0; index < 12; index++) await tenant.registry(`${'long'.repeat(60)}${index}`, DIRECT);
  expect(await tenant.sync()).toMatchObject({ created: 12, errors: [] });
  await tenant.delete(REGISTRIES);
  expect(await tenant.sync()).toMatchObject({ deleted: 12, errors: [] });
});

const OPEN = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const ONLY_THE_POD = { type: 'object', properties: { surrogatePod: { type: 'string' } } };

// Last, since these replace the CRD.
test.each([
  ['no schema and no status subresource', OPEN, undefined, 'status.conditions.0.status'],
  [
    'no place for conditions',
    { type: 'object', properties: { spec: OPEN, status: ONLY_THE_POD } },
    { status: {} },
    ['metadata', 'annotations', 'kubestamp.dev/ready-condition'],
  ],
])("another project's CRD with %s is left alone, and still told once", async (_, schema, subresources, place) => {
  const tenant = await tenantWith();
  const versions = [
    { name: 'v1alpha1', served: true, storage: true, subresources, schema: { openAPIV3Schema: schema } },
  ];
  await tenant.edit(DEFINITION, { spec: { versions } });
  const probe = { apiVersion: 'reposure.puccini.cloud/v1alpha1', kind: 'Registry', metadata: { name: 'probe' } };
  const dryRun = () =>
    cluster.api('POST', `${tenant.pathOf(REGISTRIES)}?dryRun=All`, { ...probe, spec: {}, status: {} });
  // The server takes a moment to go by the new definition.
  await expect.poll(async () => (await dryRun()).body.status).toEqual(subresources ? undefined : {});

  await tenant.registry('r', DIRECT);
  expect(await tenant.sync()).toMatchObject({ created: 1, errors: [] });
  const registry = await tenant.get(`${REGISTRIES}/r`);
  expect(registry).toHaveProperty(place, expect.stringContaining('True'));
  expect(registry?.status.surrogatePod).toBe('reposure-surrogate-r');
  expect(await writesOf(tenant)).toEqual([]);
  expect((await tenant.get(DEFINITION))?.spec.versions[0].schema).toEqual({ openAPIV3Schema: schema });
});
