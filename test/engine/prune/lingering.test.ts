import { describe, expect, test } from 'vitest';
import { webhook } from '../../support/admission.ts';
import { binding, configMap, object, POLICY, secret } from '../../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster();

const RBAC = 'rbac.authorization.k8s.io/v1';
const BINDING = `${RBAC}/rolebindings/binding`;
const MARK = 'kubestamp.dev/mark';
const HELD = { metadata: { finalizers: ['example.com/backup'] } };
const DAY_MS = 86_400_000;

const orphan = (name: string, reason: string) => ({
  object: expect.stringContaining(name),
  reason: expect.stringContaining(reason),
});

/** A workspace that has been applied, and has since dropped the template. */
async function dropping(template: Loose, meddle: (s: Scenario) => Promise<unknown>, config?: Loose) {
  const s = new Scenario(cluster, { app: configMap('app'), old: template }, config);
  await s.sync();
  await meddle(s);
  s.template('old');
  return s;
}

/** As a backup tool makes it: with our marks, and without our field manager. */
function copyOf({ metadata: { name, labels, annotations }, ...body }: Loose = {}): Loose {
  return { ...body, metadata: { name, labels, annotations } };
}

describe('an unwanted object that a finalizer holds', () => {
  test('is named until it is gone, with state or without', async () => {
    const s = await dropping(secret('token', { key: 'hunter2' }), (s) => s.edit('secrets/token', HELD));
    const orphans = [orphan('token', 'example.com/backup holds it')];
    expect(await s.sync()).toMatchObject({ deleted: 1, orphans, errors: [] });
    expect(await s.plan()).toMatchObject({ deleted: 0, orphans });
    await s.loseState();
    expect(await s.sync()).toMatchObject({ deleted: 0, orphans, errors: [] });
    await s.edit('secrets/token', { metadata: { finalizers: null } });
    expect(await s.sync()).toMatchObject({ orphans: [], errors: [] });
  });

  test('gives no access, however often its subjects are put back', async () => {
    const path = `/apis/${RBAC}/clusterrolebindings/held`;
    const wide = { ...binding('view', { name: 'held' }), kind: 'ClusterRoleBinding' } as Loose;
    const s = await dropping(wide, (s) => s.edit(path, HELD));
    for (const forget of [() => s.restart(), () => s.loseState(), () => {}]) {
      await s.edit(path, { subjects: wide.subjects });
      expect(await s.sync()).toMatchObject({ orphans: [orphan('held', 'example.com/backup')], errors: [] });
      expect(await s.get(path)).not.toHaveProperty('subjects');
      await forget();
    }
  });

  test('is named and emptied if the finalizer comes while it is being deleted', async () => {
    const s = await dropping(binding(), async () => {});
    let edit: Promise<unknown> | undefined;
    await webhook(cluster, [s.namespace()], async ({ operation }) => {
      if (operation !== 'DELETE') return {};
      edit ??= s.edit(BINDING, HELD);
      return edit.then(() => ({}));
    });
    expect(await s.sync()).toMatchObject({ orphans: [orphan('binding', 'a finalizer holds it')], errors: [] });
    expect(await s.get(BINDING)).not.toHaveProperty('subjects');
  });
});

test('a binding whose deletion is refused is emptied, and its tenant has failed until it goes', async () => {
  const s = await dropping(binding(), async () => {});
  const refusal = { allowed: false, status: { message: 'change freeze' } };
  const remove = await webhook(cluster, [s.namespace()], ({ operation }) => (operation === 'DELETE' ? refusal : {}));
  const errors = [{ state: 'failed', message: expect.stringMatching(/cannot remove RoleBinding.*change freeze/) }];
  for (const _ of [1, 2]) expect(await s.sync()).toMatchObject({ deleted: 0, errors });
  expect(await s.get(BINDING)).not.toHaveProperty('subjects');
  await remove();
  expect(await s.sync()).toMatchObject({ deleted: 1, errors: [] });
});

test.each<[string, (mark: string) => Loose]>([
  ['is garbled', () => ({ annotations: { [MARK]: 'mine now' } })],
  ['is gone, with the label and the field managers', () => ({ annotations: null, labels: null, managedFields: [{}] })],
  ['says that it was adopted', (mark) => ({ annotations: { [MARK]: mark.replace('created-by', 'adopted-by') } })],
  ['names an absent project', (mark) => ({ annotations: { [MARK]: mark.replace('tenant/a/', 'tenant/gone/') } })],
  ['names a stack', (mark) => ({ annotations: { [MARK]: mark.replace(' cluster=', ' stack=prod cluster=') } })],
  ['names another cluster', (mark) => ({ annotations: { [MARK]: mark.replace('=east', '=west') } })],
])('an unwanted binding goes though its mark %s', async (_, spoil) => {
  const s = await dropping(binding(), async (s) => {
    await s.edit(BINDING, { metadata: spoil((await s.get(BINDING))?.metadata.annotations[MARK]) });
  });
  expect(await s.sync()).toMatchObject({ deleted: 1, orphans: [], errors: [] });
  expect(await s.get(BINDING)).toBeUndefined();
});

test('a mark that was spoiled while the binding was wanted does not save it later', async () => {
  const s = await dropping(binding(), async (s) => {
    const mark = (await s.get(BINDING))?.metadata.annotations[MARK];
    await s.edit(BINDING, { metadata: { annotations: { [MARK]: mark.replace('tenant/a/', 'tenant/gone/') } } });
    await s.sync();
    await s.loseState();
  });
  expect(await s.sync()).toMatchObject({ deleted: 1, orphans: [], errors: [] });
});

test('a binding that a tenant annotates to stay makes that tenant fail', async () => {
  const keep = { metadata: { annotations: { 'kubestamp.dev/keep': 'true' } } };
  const s = await dropping(binding(), (s) => s.edit(BINDING, keep));
  expect((await s.sync()).errors).toMatchObject([
    { state: 'failed', message: expect.stringContaining('still gives access') },
  ]);
});

describe('a copy from a backup', () => {
  test('is named in every pass and never deleted', async () => {
    const path = 'networking.k8s.io/v1/networkpolicies';
    const s = await dropping(POLICY, async (s) => {
      const copy = copyOf(await s.get(`${path}/deny`));
      await s.delete(`${path}/deny`);
      await s.create(path, copy, 'velero');
      await s.sync();
    });
    const named = { deleted: 0, orphans: [orphan('deny', 'copy')], errors: [] };
    for (const _ of [1, 2]) expect(await s.sync()).toMatchObject(named);
    await s.loseState();
    expect(await s.sync()).toMatchObject(named);
  });

  test('gives no access if it comes back after the original was pruned', async () => {
    let copy: Loose = {};
    const s = await dropping(binding(), async (s) => {
      copy = copyOf(await s.get(BINDING));
    });
    await s.sync();
    await s.create(`${RBAC}/rolebindings`, copy, 'velero');
    for (const _ of [1, 2]) expect(await s.sync()).toMatchObject({ orphans: [orphan('binding', 'copy')], errors: [] });
    expect(await s.get(BINDING)).not.toHaveProperty('subjects');
  });
});

test('an adopted binding that a finalizer holds is emptied too', async () => {
  const s = new Scenario(cluster, { app: configMap('app') });
  await s.sync();
  await s.create(`${RBAC}/rolebindings`, binding('view', HELD.metadata));
  s.template('old', binding('view', { annotations: { 'kubestamp.dev/adopt': 'true' } }));
  await s.sync();
  await s.delete(BINDING);
  s.template('old');
  expect(await s.sync()).toMatchObject({ orphans: [orphan('binding', 'example.com/backup')], errors: [] });
  expect(await s.get(BINDING)).not.toHaveProperty('subjects');
});

test('an object of a kind that is no longer listed is found by the daily sweep, and at once by --verify', async () => {
  const path = `${RBAC}/roles`;
  let saved: Loose = {};
  const role = object(RBAC, 'Role', 'debug', { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] });
  const s = await dropping(role, async (s) => {
    saved = copyOf(await s.get(`${path}/debug`));
  });
  const bringBack = async () => {
    const url = `${s.pathOf(`${path}/debug`)}?fieldManager=kubestamp-${s.id}`;
    await cluster.api('PATCH', url, saved, 'application/apply-patch+yaml');
    expect(await s.sync()).toMatchObject({ deleted: 0, errors: [] });
  };
  await s.sync();
  await s.sync({ verify: 'all' });
  await bringBack();
  expect(await s.sync({ now: Date.now() + DAY_MS })).toMatchObject({ deleted: 1, errors: [] });
  await s.sync({ verify: 'all' });
  await bringBack();
  await s.restart();
  expect((await s.cli('sync', '--verify', '--json')).json).toMatchObject({ deleted: 1, errors: [] });
});

test('a binding that someone put in the place of ours is emptied, and never deleted', async () => {
  const s = await dropping(binding(), async (each) => {
    await each.delete(BINDING);
    await each.create(`${RBAC}/rolebindings`, binding());
  });
  expect(await s.sync()).toMatchObject({ deleted: 0, orphans: [orphan('binding', 'in the place of ours')] });
  expect(await s.get(BINDING)).not.toHaveProperty('subjects');
});
