import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { webhook } from '../support/admission.ts';
import { configMap, folderOf } from '../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../support/scenario.ts';

const cluster = useCluster();

const ACCESS = `$if: members
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: team }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
subjects: [{ $each: members, kind: User, name: {{ item }} }]`;
const QUOTA = 'apiVersion: v1\nkind: ResourceQuota\nmetadata: { name: quota }\nspec: { hard: { cpu: {{ cpu }} } }';
const BINDING = 'rbac.authorization.k8s.io/v1/rolebindings/team';

function teams(files: Record<string, string>, config: Loose = {}, templates: Loose = { access: ACCESS, quota: QUOTA }) {
  const projectValues = { members: { type: 'list' }, cpu: { type: 'quantity', max: 64 }, limited: {} };
  const scenario = new Scenario(cluster, templates, {
    projects: {},
    projectFiles: 'teams',
    projectValues,
    values: { cpu: 1 },
    ...config,
  });
  scenario.write(Object.fromEntries(Object.entries(files).map(([id, text]) => [`teams/${id}.yaml`, text])));
  return scenario;
}

const cpuOf = async (scenario: Scenario, project: string) =>
  (await scenario.get('resourcequotas/quota', project))?.spec.hard.cpu;

test('a slip fails its project alone, which keeps what it has, and the rollout is proven all the same', async () => {
  const scenario = teams({ a: 'values: { members: [x] }', b: '' }, { rollout: [{ clusters: '!none' }] });
  await scenario.sync();
  scenario.write({
    'teams/a.yaml': 'values:\n  members: [',
    'teams/b.yaml': 'values: { cpu: 2 }',
    'teams/Bad.yaml': '',
  });
  const { status, json } = await scenario.cli('sync', '--json');
  expect([status, json.deleted]).toEqual([1, 0]);
  expect(json.errors).toMatchObject([
    { message: expect.stringContaining('teams/Bad.yaml:1') },
    { project: 'a', message: expect.stringContaining('teams/a.yaml:') },
  ]);
  expect([(await scenario.get(BINDING))?.subjects.length, await cpuOf(scenario, 'b')]).toEqual([1, '2']);
  expect((await (await scenario.fleet()).statuses.get('east'))?.proven).toBe(json.clusters[0].revision);
  expect(await scenario.cli('validate')).toMatchObject({ status: 2, stderr: expect.stringContaining('teams/a.yaml:') });
  expect(await scenario.cli('project', 'set', 'b', '--value', 'cpu=3')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('project b is in teams/b.yaml'),
  });
});

test('what a team writes into its file cannot stop a rollout, though the server refuses it', async () => {
  const scenario = teams({ a: '', b: '' }, { rollout: [{ clusters: '!none' }] });
  await scenario.sync();
  scenario.write({ 'teams/a.yaml': 'values: { members: [""] }' });
  const { errors, reports } = await scenario.sync();
  expect(errors).toMatchObject([{ project: 'a', state: 'failed' }]);
  expect((await (await scenario.fleet()).statuses.get('east'))?.proven).toBe(reports[0]?.revision);
});

test('the last member takes the binding along, and a removed file keeps its objects, as the plan says', async () => {
  const scenario = teams({ a: 'values: { members: [x] }', b: 'values: { members: [y] }' });
  await scenario.sync();
  scenario.write({ 'teams/a.yaml': 'values:\n  members:\n' });
  rmSync(join(scenario.folder, 'teams/b.yaml'));
  expect((await scenario.cli('plan')).stdout).toMatch(/not in the workspace/);
  expect(await scenario.sync()).toMatchObject({ deleted: 1, errors: [] });
  expect([await scenario.get(BINDING), (await scenario.get(BINDING, 'b'))?.subjects.length]).toEqual([undefined, 1]);
});

test('a binding whose every subject has dropped out gives nobody access', async () => {
  const scenario = teams({ a: 'values: { members: [x] }' }, {}, { access: ACCESS.replace('$if: members\n', '') });
  await scenario.sync();
  scenario.write({ 'teams/a.yaml': 'values: { members: [] }' });
  expect(await scenario.sync()).toMatchObject({ updated: 1, errors: [] });
  expect((await scenario.get(BINDING))?.subjects).toBeUndefined();
  expect(await scenario.sync()).toMatchObject({ updated: 0, repaired: 0 });
});

test('$if does not let a team take its last quota away', async () => {
  const scenario = teams(
    { a: 'values: { limited: yes, members: [x] }' },
    {},
    { access: ACCESS, quota: `$if: limited\n${QUOTA}` },
  );
  await scenario.sync();
  scenario.write({ 'teams/a.yaml': 'values: { members: [x] }' });
  expect(await scenario.sync()).toMatchObject({
    deleted: 0,
    orphans: [{ reason: expect.stringContaining('the last') }],
  });
});

test('a command is checked before anything is stored, and a tighter rule fails only the projects that break it', async () => {
  const scenario = teams({ a: '' });
  expect(await scenario.cli('project', 'add', 'big', '--value', 'cpu=100000')).toMatchObject({ status: 2 });
  expect((await scenario.cli('project', 'add', 'big', '--value', 'cpu=32', '--value', 'members=[x, y]')).status).toBe(
    0,
  );
  const { table } = (await scenario.fleet()).services;
  expect(await table.query('projects')).toMatchObject([{ sk: 'big', format: 2 }]);
  scenario.config.projectValues.cpu.max = 8;
  const refusal = [{ project: 'big', message: 'project big: values.cpu: must be at most 8' }];
  expect((await scenario.plan()).errors).toMatchObject(refusal);
  expect(await scenario.sync()).toMatchObject({ errors: refusal, deleted: 0 });
  expect([await cpuOf(scenario, 'big'), await cpuOf(scenario, 'a')]).toEqual(['32', '1']);
});

test('a project is refused a namespace that it can never have, unless it was denied that before', async () => {
  const scenario = teams({});
  const add = async (id: string) => (await scenario.cli('project', 'add', id, '--value', 'cpu=2')).stderr;
  await add('early');
  scenario.write(folderOf('own', { map: configMap('map') }));
  const home = (project: string) => ({ per: 'cluster', templates: 'own', namespace: scenario.namespace(project) });
  scenario.config.profiles = { one: home('ops'), two: home('early') };
  expect(await add('kube')).toMatch(/^project kube: .*reserved for Kubernetes/);
  expect(await add('x'.repeat(63))).toMatch(/^project x+: .*is too long/);
  expect(await add('ops')).toMatch(/^project ops: .*the workspace names it for itself/);
  await scenario.cli('project', 'set', 'early', '--value', 'cpu=3');
  expect(await (await scenario.fleet()).projects.list()).toMatchObject([{ id: 'early', values: { cpu: '3' } }]);
});

test('until it is synced, an edit leaves the tenants that it concerns behind', async () => {
  const scenario = teams({ a: '', b: '' });
  const states = async () =>
    (await scenario.cli('status', '--json')).json.owners.map(({ project, state }: Loose) => `${project} ${state}`);
  await scenario.cli('sync');
  scenario.write({ 'teams/b.yaml': 'values: { cpu: 2 }' });
  expect(await states()).toEqual(['b behind', 'a in sync']);
  scenario.template('map', configMap('map'));
  expect(await states()).toEqual(['a behind', 'b behind']);
});

test('what is unplaced, or selected by no profile, is not counted, recorded or announced', async () => {
  const scenario = teams({
    a: 'labels: { on: x }',
    away: 'labels: { on: x }\nplacement: { clusters: region=eu }',
    idle: '',
  });
  Object.assign(scenario.config, { templates: undefined, profiles: { p: { templates: 'templates', projects: 'on' } } });
  const { reports } = await scenario.sync();
  expect(reports[0]?.owners.flatMap(({ id, state }) => (state === 'kept' ? [] : id))).toEqual([
    `tenant/a/${scenario.id}`,
  ]);
  expect(await scenario.summary(`tenant/idle/${scenario.id}`)).toBeUndefined();
  expect((await scenario.cli('sync', '--json')).json.warnings).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^project away: its placement/),
      expect.stringMatching(/^project idle: no profile/),
    ]),
  );
  expect(scenario.events.map(({ type, detail }) => `${type} ${detail.project}`)).toEqual(['Tenant Ready a']);
});

test.each(['with', 'without'])(
  'a team moves in two steps, %s state, and a confirmation is spent once',
  async (state) => {
    const scenario = teams({ a: '', b: '' });
    const [home, old] = [scenario.id, `${scenario.id}-old`];
    scenario.config.domains[old] = {};
    const quotaIn = (project: string, domain: string) =>
      scenario.get(`/api/v1/namespaces/${project}-${domain}/resourcequotas/quota`);
    await scenario.sync();
    const remove = (...args: string[]) => scenario.cli('project', 'delete', 'a', '--cluster', 'east', ...args);
    expect(await remove()).toMatchObject({ status: 2, stderr: expect.stringContaining('still placed on east') });

    scenario.write({ 'teams/a.yaml': 'archived: true' });
    expect((await remove('--delete-namespaces')).status).toBe(2);

    const moved = { 'teams/a.yaml': `placement: { domains: [${home}] }` };
    scenario.write(moved);
    expect(await scenario.sync()).toMatchObject({ deleted: 0 });
    expect(await scenario.summary(`tenant/a/${old}`)).toMatchObject({
      state: 'kept',
      message: 'no longer placed here',
    });
    if (state === 'without') await scenario.loseState();
    expect((await remove('--json', '--dry-run')).json).toMatchObject({ deleted: 1, errors: [] });
    expect((await remove('--json')).json).toMatchObject({ deleted: 1, errors: [] });
    expect([await quotaIn('a', old), await quotaIn('a', home), await quotaIn('b', old)].map(Boolean)).toEqual([
      false,
      true,
      true,
    ]);
    expect(await (await scenario.fleet()).confirmations.list('east')).toEqual([]);

    scenario.write({ 'teams/a.yaml': '' });
    await scenario.sync();
    scenario.write(moved);
    expect(await scenario.sync()).toMatchObject({ deleted: 0 });

    delete scenario.config.domains[old];
    const { json } = await scenario.cli('project', 'delete', 'b', '--domain', old, '--delete-namespaces', '--json');
    expect(json).toMatchObject({ deleted: 2 });
    expect((await scenario.get(`/api/v1/namespaces/b-${old}`))?.status.phase).toBe('Terminating');
    expect([await quotaIn('b', home), await quotaIn('a', old)].map(Boolean)).toEqual([true, true]);
  },
);

test.each(['with', 'without'])('a tenant that is no longer placed loses withdrawn access, %s state', async (state) => {
  const scenario = teams({ a: 'values: { members: [x, y], cpu: 2 }', b: '' }, { values: {} });
  const members = async () => (await scenario.get(BINDING))?.subjects?.map(({ name }: Loose) => name);
  const moved = (list: string) => ({ 'teams/a.yaml': `placement: { clusters: [] }\nvalues: { members: ${list} }` });
  scenario.write({ 'teams/b.yaml': 'values: { cpu: 1 }' });
  await scenario.sync();
  scenario.write(moved('[x, y]'));
  scenario.template('access', ACCESS.replace('name: team', 'name: renamed'));
  expect(await scenario.sync()).toMatchObject({ updated: 0, deleted: 0, errors: [] });
  if (state === 'without') await scenario.loseState();

  scenario.write(moved('[y, z]'));
  expect((await scenario.cli('plan')).stdout).toMatch(/Access:\n.*team on east\n +- User x as ClusterRole edit\n/);
  await scenario.cli('pause', '--project', 'a', '--for', '1h', '--reason', 'audit');
  expect(await scenario.sync()).toMatchObject({ updated: 0, errors: [], pauses: [{ objects: [{}] }] });
  await scenario.cli('resume', '--all');
  expect(await scenario.sync()).toMatchObject({ updated: 1, deleted: 0, errors: [] });
  expect([await members(), await cpuOf(scenario, 'a')]).toEqual([['y'], '2']);
  expect(await scenario.sync()).toMatchObject({ updated: 0, errors: [] });

  scenario.write({ 'teams/a.yaml': 'archived: true' });
  expect(await scenario.sync()).toMatchObject({ updated: 0, errors: [] });
  scenario.write(moved('[]'));
  expect(await scenario.sync()).toMatchObject({ updated: 1, deleted: 0, errors: [] });
  expect(await members()).toBeUndefined();
});

test("a webhook that hangs on a kept tenant's binding holds up no pass that has a successor", async () => {
  const scenario = teams({ a: 'values: { members: [x, y] }' });
  await scenario.sync();
  const answer = Promise.withResolvers<Loose>();
  await webhook(cluster, [scenario.namespace()], () => answer.promise);
  scenario.write({ 'teams/a.yaml': 'placement: { clusters: [] }\nvalues: { members: [y] }' });
  const errors = async () => (await scenario.sync({ goesOn: true })).errors;
  expect(await errors()).toMatchObject([{ state: 'waiting', message: expect.stringContaining('not yet answered') }]);
  answer.resolve({});
  await expect.poll(errors).toEqual([]);
  expect((await scenario.get(BINDING))?.subjects).toMatchObject([{ name: 'y' }]);
  expect(await scenario.summary()).toMatchObject({ state: 'kept' });
});

test('a kept tenant fails while it is not known who should have access, and emptying many is a mass delete', async () => {
  const ids = Array.from({ length: 11 }, (_, index) => `p${index}`);
  const files = (text: string) => Object.fromEntries(ids.map((id) => [`teams/${id}.yaml`, text]));
  const scenario = teams({}, { values: { members: ['x'] } }, { access: ACCESS });
  const states = async () =>
    new Set((await scenario.cli('status', '--json')).json.owners.map(({ state }: Loose) => state));
  scenario.write(files(''));
  await scenario.sync();
  scenario.write(files('placement: { clusters: [] }'));
  scenario.template('access', ACCESS.replace('name: edit', 'name: {{ role }}'));
  expect((await scenario.sync()).errors[0]?.message).toMatch(/who is to keep access: .*no value for "role"/);
  expect(await states()).toEqual(new Set(['failed']));
  expect((await scenario.cli('project', 'show', 'p0', '--json')).json.tenants).toMatchObject([{ state: 'failed' }]);

  scenario.config.values.role = 'view';
  expect(await scenario.sync()).toMatchObject({ updated: 0, failed: 11 });
  expect(await scenario.sync({ scope: { project: 'p0' } })).toMatchObject({ updated: 0, failed: 1 });
  expect(await scenario.sync({ allowMassDelete: true })).toMatchObject({ updated: 11, errors: [] });
  expect(await states()).toEqual(new Set(['kept']));
});

test('a kept tenant keeps the access that a chart has come to give', async () => {
  const scenario = teams({ a: 'values: { members: [x, y] }' });
  await scenario.sync();
  scenario.template('access');
  scenario.config.profiles = { access: { helm: { chart: './chart' } } };
  scenario.write({
    'teams/a.yaml': 'placement: { clusters: [] }',
    'chart/Chart.yaml': 'apiVersion: v2\nname: access\nversion: 1.0.0\n',
    'chart/templates/access.yaml': ACCESS.replace('$if: members\n', '').replace(/\[.*/, '[{ kind: User, name: x }]'),
  });
  expect(await scenario.sync()).toMatchObject({ updated: 1, errors: [] });
  expect((await scenario.get(BINDING))?.subjects).toMatchObject([{ name: 'x' }]);
});

test.each(['with', 'without'])('a kept tenant takes no access from an archived one, %s state', async (state) => {
  const name = `shared-${state}`;
  const access = ACCESS.replace('RoleBinding', 'ClusterRoleBinding').replace('name: team', `name: ${name}`);
  const members = 'values: { members: [x] }';
  const scenario = teams({ a: members, b: members }, {}, { access, quota: QUOTA });
  await scenario.sync();
  if (state === 'without') await scenario.loseState();
  scenario.write({ 'teams/a.yaml': 'placement: { clusters: [] }', 'teams/b.yaml': 'archived: true' });
  const doubt = { project: 'a', message: expect.stringMatching(/tenant\/b\/\w+ may still want it/) };
  expect(await scenario.sync()).toMatchObject({ updated: 0, errors: state === 'with' ? [] : [doubt] });
  const { subjects } = (await scenario.get(`/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/${name}`)) ?? {};
  expect(subjects).toMatchObject([{ name: 'x' }]);
});

test('a kept tenant loses withdrawn access though its project is restored to an older version', async () => {
  const scenario = teams({});
  const { projects, services } = await scenario.fleet();
  const project = { id: 'a', origin: 'table', labels: {}, domains: {}, archived: false } as const;
  await projects.put({ ...project, version: 2, values: { members: ['x', 'y'] } }, 'created');
  await scenario.sync();
  await services.table.delete({ pk: 'projects', sk: 'a' });
  await projects.put({ ...project, version: 1, values: { members: ['x'] }, placement: { clusters: [] } }, 'created');
  expect(await scenario.sync()).toMatchObject({ updated: 1, errors: [] });
  expect((await scenario.get(BINDING))?.subjects).toMatchObject([{ name: 'x' }]);
});

test('rbac covers what no project gets yet', async () => {
  const account =
    '$each: members\n$if: not limited\napiVersion: v1\nkind: ServiceAccount\nmetadata: { name: {{ item }} }';
  const { stdout } = await teams({ a: '' }, {}, { access: ACCESS, account }).cli('rbac');
  expect(stdout).toMatch(/serviceaccounts.*rolebindings|rolebindings.*serviceaccounts/s);
});

test.each([
  ['a slip', 'labels: { on: x }\nvaluse: {}'],
  ['no placement', 'labels: { on: x }\nplacement: { domains: [] }'],
])('with no state, a team with %s keeps what it shares with another', async (_, text) => {
  const files = { a: 'labels: { on: x }', b: '' };
  const scenario = teams(files, {}, { quota: QUOTA });
  const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: scenario.id } };
  scenario.config.profiles = { shared: { templates: 'shared', projects: 'on' } };
  scenario.write({ 'shared/role.json': JSON.stringify(role) });
  await scenario.sync();
  scenario.write({ 'teams/b.yaml': 'labels: { on: x }' });
  await scenario.sync();
  scenario.write({ 'teams/a.yaml': '', 'teams/b.yaml': text });
  await scenario.loseState();
  expect(await scenario.sync()).toMatchObject({
    deleted: 0,
    orphans: [{ reason: expect.stringContaining('may still want it') }],
  });
});

test('with no state, a kept tenant that has failed still keeps what it shares with another', async () => {
  const sharing = 'labels: { on: x }\nvalues: { members: [x] }';
  const scenario = teams({ a: sharing });
  const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: scenario.id } };
  scenario.config.profiles = { shared: { templates: 'shared', projects: 'on' } };
  scenario.write({ 'shared/role.json': JSON.stringify(role) });
  await scenario.sync();
  scenario.write({ 'teams/b.yaml': sharing });
  await scenario.sync();
  await scenario.loseState();
  scenario.write({ 'teams/b.yaml': 'placement: { domains: [] }\nvaluse: {}' });
  expect((await scenario.sync()).errors).toMatchObject([{ message: expect.stringContaining('who is to keep access') }]);
  scenario.write({ 'teams/a.yaml': 'values: { members: [x] }' });
  expect(await scenario.sync()).toMatchObject({
    deleted: 0,
    orphans: [{ reason: expect.stringContaining('may still want it') }],
  });
});
