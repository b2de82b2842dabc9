import { expect, test } from 'vitest';
import { isWrite } from '../../../scripts/local/audit.ts';
import { binding, object, quota } from '../../support/objects.ts';
import { requestsDuring } from '../../support/scenario.ts';
import { configMap, Installation, tickAndDeliver } from '../support/installation.ts';
import { bodiesIn, east, outcomes, stack, tableItems, west } from '../support/world.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const exists = async (path: string): Promise<boolean> => (await east.api('GET', path)).status === 200;

test("a sender's value that breaks the quota gets its project no access, by the event or by a pass", async () => {
  const it = await Installation.create({ values: { size: '2' } });
  it.templates = { quota: quota({ pods: '{{ size }}' }), binding: binding() };
  await it.roll();
  const access = `${RBAC}/namespaces/b-${it.id}/rolebindings/binding`;
  await stack.putEvent('Project Created', { id: 'b', values: { size: 'lots' } });
  await stack.deliver();
  await tickAndDeliver();
  expect([await exists(`/api/v1/namespaces/b-${it.id}`), await exists(access)]).toEqual([true, false]);
  await it.json('project', 'set', 'b', '--value', 'size=3');
  await stack.deliver();
  expect(await exists(access)).toBe(true);
});

test("a sender's change of labels ends access, and leaves the last guardrail", async () => {
  const it = await Installation.create({
    templates: undefined,
    profiles: {
      base: { templates: './templates/app.json' },
      limits: { templates: './templates/quota.json', projects: 'tier' },
      access: { templates: './templates/binding.json', projects: 'tier' },
    },
  });
  it.templates = { app: configMap('app'), quota: quota({ pods: '2' }), binding: binding() };
  await it.roll();
  const paths = [
    `/api/v1/namespaces/b-${it.id}/resourcequotas/quota`,
    `${RBAC}/namespaces/b-${it.id}/rolebindings/binding`,
  ];
  for (const [labels, expected] of [
    [{ tier: 'gold' }, [true, true]],
    [{}, [true, false]],
  ]) {
    await stack.putEvent('Project Updated', { id: 'b', labels });
    await stack.deliver();
    await tickAndDeliver();
    expect(await Promise.all(paths.map(exists))).toEqual(expected);
  }
});

test('a deletion that was confirmed once does not take what is restored later', async () => {
  const it = await Installation.create();
  await it.roll();
  await it.json('project', 'add', 'b');
  await stack.deliver();
  const maps = `/api/v1/namespaces/b-${it.id}/configmaps`;
  const { data, metadata } = (await east.api('GET', `${maps}/app`)).body;
  await it.json('project', 'delete', 'b');
  await stack.deliver();
  expect(await exists(`${maps}/app`)).toBe(false);
  const { name, labels, annotations, managedFields } = metadata;
  await east.api('POST', maps, { data, metadata: { name, labels, annotations } });
  await east.api('PATCH', `${maps}/app`, { metadata: { managedFields } });
  await tickAndDeliver();
  expect(await exists(`${maps}/app`)).toBe(true);
});

test("a kubeconfig that is rotated to another cluster's server writes nothing there", async () => {
  const it = await Installation.create({}, { east: east.kubeconfig, west: west.kubeconfig });
  it.config.clusters.west.values = { size: 'large' };
  await it.roll();
  await it.store('west', east.kubeconfig);
  await stack.stopWorkers();
  expect((await requestsDuring(east, tickAndDeliver)).filter(isWrite)).toEqual([]);
  expect(await it.sizesOn(east)).toEqual({ a: 'small' });
  expect(JSON.stringify(stack.logs)).toContain('leads to the API server of cluster east');
});

test('a secret that the server quotes in a refusal reaches no log, event or record', async () => {
  const it = await Installation.create();
  it.config.values.token = { secret: await it.store('token', 'Hush "kumquat" hush') };
  it.templates.bad = object('v1', 'Service', 'bad', { spec: { type: '{{ token }}', ports: [{ port: 80 }] } });
  await it.roll();
  const status = await it.kubestamp('status');
  expect(status.stdout).toContain('spec.type');
  const told = JSON.stringify([status, stack.logs, await bodiesIn(outcomes), await tableItems()]);
  expect(told).not.toMatch(/kumquat/i);
});
