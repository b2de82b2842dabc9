import { describe, expect, onTestFinished, test } from 'vitest';
import { Snapshot } from '../../lib/engine/live/snapshot.ts';
import { markOf, withMark } from '../../lib/engine/object/marks.ts';
import type { Manifest } from '../../lib/kube/manifest.ts';
import { MOST_IN_FLIGHT } from '../../lib/kube/throttle.ts';
import { webhook } from '../support/admission.ts';
import { binding, configMap, folderOf, list, object, quota } from '../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../support/scenario.ts';

const cluster = useCluster();

const RBAC = 'rbac.authorization.k8s.io/v1';
const BINDING = `${RBAC}/rolebindings/binding`;
const QUOTA = 'resourcequotas/quota';
const MARK = 'kubestamp.dev/mark';
const TWO = { projects: { a: {}, b: {} } };

const many = (count: number, prefix = 'c') => Array.from({ length: count }, (_, n) => configMap(`${prefix}${n}`));

async function store(s: Scenario, id: string, version: number, fields: Loose = {}): Promise<void> {
  const project = { id, origin: 'table', labels: {}, values: {}, domains: {}, archived: false, version } as const;
  await (await s.fleet()).projects.put({ ...project, ...fields }, 'updated');
}

describe('a binding is repaired, and later pruned, though its tenant', () => {
  const subjects = [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: 'friend' }];
  const edit = (metadata: Loose, manager?: string) => (s: Scenario) => s.edit(BINDING, { metadata, subjects }, manager);
  const remark = (from: string, to: string) => async (s: Scenario) => {
    const mark = (await s.get(BINDING))?.metadata.annotations[MARK];
    await edit({ annotations: { [MARK]: mark.replace(from, to) } })(s);
  };
  const fieldsV1 = { 'f:subjects': {} };

  test.each<[string, (s: Scenario) => Promise<unknown>]>([
    ['labels it for another installation', edit({ labels: { 'kubestamp.dev/installation': 'other' } })],
    ['strips it of all metadata', edit({ labels: null, annotations: null, managedFields: [{}] })],
    ["marks it as a neighbour's", remark('tenant/a/', 'tenant/b/')],
    ["marks it as a stack's", remark(' cluster=', ' stack=prod cluster=')],
    ['marks it as adopted', remark('created-by', 'adopted-by')],
    ['writes under our name', (s) => edit({}, `kubestamp-${s.id}`)(s)],
    [
      'invents a field manager of a version that does not exist',
      edit({
        managedFields: [
          { manager: 'x', operation: 'Apply', apiVersion: 'no.example/v9', fieldsType: 'FieldsV1', fieldsV1 },
        ],
      }),
    ],
    ['leaves no room for our mark', edit({ annotations: { [MARK]: null, pad: 'x'.repeat(256 * 1024 - 10) } })],
    [
      'replaces it',
      async (s) => {
        await s.delete(BINDING);
        await s.create(`${RBAC}/rolebindings`, { ...binding(), subjects });
      },
    ],
  ])('%s', async (_, meddle) => {
    const s = new Scenario(cluster, { app: configMap('app'), binding: binding() }, TWO);
    await s.sync();
    await meddle(s);
    expect((await s.sync()).errors).toEqual([]);
    expect((await s.get(BINDING))?.subjects).toEqual(binding().subjects);
    expect(await s.sync()).toMatchObject({ updated: 0, repaired: 0, errors: [] });
    s.template('binding');
    expect((await s.sync()).errors).toEqual([]);
    expect((await s.get(BINDING))?.subjects).toBeUndefined();
  });
});

test('a quota that its tenant has deleted and holds by a finalizer is still repaired', async () => {
  const s = new Scenario(cluster, { quota: quota({ pods: '1' }) }, TWO);
  await s.sync();
  await s.edit(QUOTA, { metadata: { finalizers: ['example.com/mine'] } });
  await s.delete(QUOTA);
  await s.edit(QUOTA, { spec: { hard: { pods: '99' } } });
  expect(await s.sync()).toMatchObject({ repaired: 1, errors: [{ project: 'a', state: 'waiting' }] });
  expect((await s.get(QUOTA))?.spec.hard).toEqual({ pods: '1' });
});

test.each(['tenant/b/ID', 'profile/gone'])(
  'objects forged in the name of %s trip no brake for others',
  async (name) => {
    const s = new Scenario(cluster, { app: configMap('app'), binding: binding() }, TWO);
    await s.sync();
    const mark = { ...markOf((await s.get('configmaps/app')) as never), owner: name.replace('ID', s.id) };
    const forge = ({ metadata, ...body }: Loose) => {
      const forged = withMark({ ...body, metadata: { ...metadata, namespace: s.namespace() } } as never, mark as never);
      const url = `${s.pathOf(`configmaps/${metadata.name}`)}?fieldManager=kubestamp-${s.id}`;
      return cluster.api('PATCH', url, forged, 'application/apply-patch+yaml');
    };
    await Promise.all(many(15).map(forge));
    s.template('binding');
    for (const _ of [1, 2]) expect((await s.sync()).errors).toMatchObject([{ project: 'a', state: 'failed' }]);
    expect(await s.get(BINDING, 'b')).toBeUndefined();
  },
);

test('a guardrail, a binding or a missing object is contested for five seconds at most', async () => {
  const templates = { quota: quota({ pods: '1' }), gone: configMap('gone'), app: configMap('app') };
  const [s, other] = [new Scenario(cluster, templates), new Scenario(cluster, { binding: binding() })];
  let now = Date.now();
  const syncBoth = async () => (await Promise.all([s.sync({ now }), other.sync({ now })])).map((each) => each.repaired);
  await syncBoth();
  const meddle = () =>
    Promise.all([
      s.edit(QUOTA, { spec: { hard: { pods: '9' } } }),
      s.edit('configmaps/app', { data: { key: 'mine' } }),
      s.delete('configmaps/gone'),
      other.edit(BINDING, { subjects: null }),
    ]);
  for (const _ of [1, 2, 3, 4, 5]) await meddle().then(syncBoth);
  for (const _ of [1, 2]) {
    await meddle();
    expect(await syncBoth()).toEqual([0, 0]);
    now += 5000;
    expect(await syncBoth()).toEqual([2, 1]);
  }
});

test.each<[string, Loose]>([
  ['is archived', { archived: true }],
  ['cannot render', { values: { size: 'small' }, problem: 'refused' }],
])('a project that %s holds back only what it could want', async (_, fields) => {
  const role = (name: string) => object(RBAC, 'ClusterRole', name);
  const profiles = { own: { templates: './own' }, platform: { per: 'cluster', templates: './platform' } };
  const s = new Scenario(cluster, {}, { profiles });
  const write = (own: Loose[], platform: Loose[]) =>
    s.write({
      ...folderOf('own', { all: list(configMap('app'), ...own) }),
      ...folderOf('platform', { all: list(role(`${s.id}-base`), ...platform) }),
    });
  write([binding(), role('{{ namespace }}')], [role(`${s.id}-old`)]);
  await store(s, 'b', 1);
  await s.sync();
  await s.loseState();
  await store(s, 'b', 2, fields);
  write([], []);
  expect(await s.sync()).toMatchObject({ deleted: 3, orphans: [] });
  expect(await s.get(BINDING, 'b')).toBeDefined();
  expect(await s.get(`/apis/${RBAC}/clusterroles/${s.namespace('b')}`)).toBeDefined();
});

test('a project that is restored from a backup, with a lower version, is applied and repaired', async () => {
  const config = { projects: {}, projectValues: ['size'] };
  const s = new Scenario(cluster, { app: configMap('app', { size: '{{ size }}' }) }, config);
  await store(s, 'a', 9, { values: { size: 'large' } });
  await s.sync();
  await (await s.fleet()).services.table.delete({ pk: 'projects', sk: 'a' });
  await store(s, 'a', 3, { values: { size: 'small' } });
  expect(await s.plan()).toMatchObject({ updated: 1, errors: [] });
  expect(await s.sync()).toMatchObject({ updated: 1, errors: [] });
  await s.delete('configmaps/app');
  await s.restart();
  expect(await s.sync()).toMatchObject({ repaired: 1, errors: [] });
  expect((await s.get('configmaps/app'))?.data).toEqual({ size: 'small' });
});

describe('while a webhook hangs for one tenant', () => {
  /** Holds each request for the kind in the namespace of project `a`, until `release` answers those so far. */
  async function hanging(s: Scenario, kind: string) {
    const held: ((answer: Loose) => void)[] = [];
    let isOpen = false;
    await webhook(cluster, [s.namespace()], (request) =>
      request.kind.kind === kind && !isOpen ? new Promise((resolve) => held.push(resolve)) : {},
    );
    const release = (answer: Loose = {}) => {
      for (const resolve of held.splice(0)) resolve(answer);
    };
    const open = () => {
      isOpen = true;
      release();
    };
    onTestFinished(open);
    return { held, release, open };
  }
  const guarded = () => new Scenario(cluster, { quota: quota({ pods: '1' }), binding: binding() }, TWO);
  const untilDone = (s: Scenario) => expect.poll(async () => (await s.sync({ goesOn: true })).errors).toEqual([]);

  test('a single pass does the others first, and gives that tenant access only after its guardrail', async () => {
    const s = guarded();
    const hook = await hanging(s, 'ResourceQuota');
    const syncing = s.sync();
    await expect.poll(() => s.get(BINDING, 'b')).toBeDefined();
    expect(await s.get(QUOTA)).toBeUndefined();
    expect(await s.get(BINDING)).toBeUndefined();
    hook.open();
    expect(await syncing).toMatchObject({ created: 6, errors: [] });
  });

  test('what gives no access does not wait for a guardrail, and no guardrail waits for it', async () => {
    const s = guarded();
    s.template('app', configMap('app'));
    const hook = await hanging(s, 'ResourceQuota');
    const syncing = s.sync();
    await expect.poll(() => s.get('configmaps/app')).toBeDefined();
    expect([await s.get(QUOTA), await s.get(BINDING)]).toEqual([undefined, undefined]);
    hook.open();
    await syncing;

    s.template('app', list(...many(MOST_IN_FLIGHT + 10)));
    await s.delete(QUOTA);
    const other = await hanging(s, 'ConfigMap');
    await s.sync({ goesOn: true });
    expect(await s.get(QUOTA)).toBeDefined();
    other.open();
    await untilDone(s);
  });

  test('passes that follow each other go on without it, ask once, and tell how it ended', async () => {
    const s = guarded();
    const hook = await hanging(s, 'ResourceQuota');
    await s.sync({ goesOn: true });
    await expect.poll(async () => (await s.sync({ goesOn: true })).errors).toMatchObject([{ project: 'a' }]);
    await s.delete(s.pathOf(BINDING, 'b'));
    const waiting = { project: 'a', state: 'waiting', message: expect.stringContaining('not yet answered') };
    expect(await s.sync({ goesOn: true })).toMatchObject({ repaired: 1, errors: [waiting] });
    expect(hook.held).toHaveLength(1);
    hook.release({ allowed: false, status: { message: 'out of order' } });
    await expect
      .poll(async () => (await s.sync({ goesOn: true })).errors)
      .toMatchObject([{ project: 'a', state: 'failed', message: expect.stringContaining('out of order') }]);
    expect(await s.get(BINDING)).toBeUndefined();
    hook.open();
    await untilDone(s);
    expect(await s.get(BINDING)).toBeDefined();
  });

  test('that tenant still gets there if every answer comes after the pass that asked', async () => {
    const s = guarded();
    const hook = await hanging(s, 'ResourceQuota');
    let created = 0;
    const pass = async () => {
      const result = await s.sync({ goesOn: true });
      created += result.created;
      hook.release();
      return result.errors;
    };
    await expect.poll(pass).toEqual([]);
    expect(created).toBe(6);
  });

  test('a token does not overtake its account', async () => {
    const metadata = { annotations: { 'kubernetes.io/service-account.name': 'robot' } };
    const token = object('v1', 'Secret', 'robot', { type: 'kubernetes.io/service-account-token', metadata });
    const s = new Scenario(cluster, { token, account: object('v1', 'ServiceAccount', 'robot') });
    const hook = await hanging(s, 'ServiceAccount');
    for (const _ of [1, 2]) await s.sync({ goesOn: true });
    expect(await s.get('secrets/robot')).toBeUndefined();
    hook.open();
    await untilDone(s);
    expect(await s.get('secrets/robot')).toBeDefined();
  });

  test.each([true, false])('its many objects do not crowd out the others (goesOn: %s)', async (goesOn) => {
    const profiles = { big: { templates: './big', projects: 'size=big' } };
    const config = { profiles, projects: { a: { labels: { size: 'big' } }, b: {} } };
    const s = new Scenario(cluster, { binding: binding() }, config);
    s.write(folderOf('big', { all: list(...many(MOST_IN_FLIGHT + 10)) }));
    const hook = await hanging(s, 'ConfigMap');
    const syncing = s.sync({ goesOn });
    await expect.poll(() => s.get(BINDING, 'b')).toBeDefined();
    expect(hook.held.length).toBeLessThanOrEqual(MOST_IN_FLIGHT);
    hook.open();
    await syncing;
    await untilDone(s);
  });

  test("another's access is taken away before the answer about that tenant's", async () => {
    const s = guarded();
    await s.sync();
    const hook = await hanging(s, 'RoleBinding');
    s.template('binding');
    const waiting = { project: 'a', state: 'waiting', message: expect.stringContaining('about removing') };
    await expect.poll(() => s.sync({ goesOn: true })).toMatchObject({ errors: [waiting] });
    expect(await s.get(BINDING, 'b')).toBeUndefined();
    hook.open();
    await untilDone(s);
    expect(await s.get(BINDING)).toBeUndefined();
  });
});

test("past the limit of objects with our label in one namespace, a pass warns, and still sees the others'", async () => {
  const s = new Scenario(cluster, { maps: list(...many(4)) }, TWO);
  await s.sync();
  const fleet = await s.fleet();
  const workspace = await fleet.services.workspaces.newest();
  const snapshot = new Snapshot(await fleet.clientOf(workspace, 'east'), fleet.identityIn(workspace), {
    mostPerNamespace: 3,
  });
  await snapshot.cover([configMap('any') as Manifest]);
  const namesIn = (project: string) =>
    [...snapshot.objects.values()].flatMap(({ metadata }) =>
      metadata.namespace === s.namespace(project) ? metadata.name : [],
    );
  expect([namesIn('a'), namesIn('b')]).toEqual([
    ['c0', 'c1', 'c2'],
    ['c0', 'c1', 'c2'],
  ]);
  expect([...snapshot.warnings][0]).toContain(`over 3 configmaps in ${s.namespace()} have our label`);
  expect(await snapshot.lookUp(configMap('c3', {}, { namespace: s.namespace() }) as Manifest)).toBe(true);
});
