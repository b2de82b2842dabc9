import { expect, test } from 'vitest';
import { fenceOf } from '../../lib/fleet/fence.ts';
import { Redactor } from '../../lib/kube/redactor.ts';
import { Lease } from '../../lib/state/lease.ts';
import { configMap, object } from '../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../support/scenario.ts';

const cluster = useCluster();
const roleNamed = (name: string) => object('rbac.authorization.k8s.io/v1', 'ClusterRole', name) as never;
let version = 0;

async function store(s: Scenario, id: string, fields: Loose = {}): Promise<void> {
  const project = { id, origin: 'table', labels: {}, values: {}, domains: {}, archived: false, version: ++version };
  await (await s.fleet()).projects.put({ ...project, ...fields }, 'updated');
}

/** A fence as a pass would have it, after which `change` happens. Each tenant wants the ClusterRole of its `team`. */
async function fenceAfter(change: (s: Scenario, lease: Lease) => Promise<unknown>) {
  const templates = { app: configMap('app'), role: roleNamed('{{ team }}') };
  const s = new Scenario(cluster, templates, { projects: {}, values: { team: 'all' }, projectValues: ['team'] });
  for (const id of ['holder', 'other']) await store(s, id);
  const fleet = await s.fleet();
  const lease = (await Lease.acquire(fleet.services.table, 'east', { host: 'test' })) ?? expect.unreachable();
  const [workspace, stored] = [await fleet.services.workspaces.newest(), await fleet.projects.list()];
  const context = { fleet, workspace, cluster: 'east', projects: stored, redactor: new Redactor(), readOnly: false };
  const fence = fenceOf(context, lease, stored);
  await change(s, lease);
  const holder = `tenant/holder/${s.id}`;
  const answers = {
    own: await fence(holder, false),
    shared: await fence(holder, true, [roleNamed('old')]),
    anyShared: await fence(holder, true),
    profile: await fence('profile/p', true, [roleNamed('old')]),
    child: await fence('cron-trigger/n/t', false),
    any: await fence(),
  };
  await lease.release();
  return Object.entries(answers).flatMap(([question, isAllowed]) => (isAllowed ? [] : question));
}

const ALL = ['own', 'shared', 'anyShared', 'profile', 'child', 'any'];

test.each<[string, (s: Scenario, lease: Lease) => Promise<unknown>, string[]]>([
  ['the same event again', (s) => store(s, 'holder'), []],
  ['a change to another project', (s) => store(s, 'other', { labels: { a: 'b' } }), ['any']],
  ['a project that cannot render', (s) => store(s, 'new', { problem: 'refused' }), ['any']],
  ['a new project that wants something else', (s) => store(s, 'new'), ['anyShared', 'any']],
  [
    'a project that comes to want the object',
    (s) => store(s, 'other', { values: { team: 'old' } }),
    ['shared', 'anyShared', 'profile', 'any'],
  ],
  [
    "a change to the holder's project",
    (s) => store(s, 'holder', { archived: true }),
    ['own', 'shared', 'anyShared', 'any'],
  ],
  [
    "a restore that lacks the holder's project",
    async (s) => (await s.fleet()).services.table.delete({ pk: 'projects', sk: 'holder' }),
    ['own', 'shared', 'anyShared', 'any'],
  ],
  ['a new workspace', async (s) => s.template('app', configMap('renamed')), ALL],
  ['a lost lease', (_, lease) => lease.release(), ALL],
])('%s holds back only the deletions that it concerns', async (_, change, refused) => {
  expect(await fenceAfter(change)).toEqual(refused);
});

test('a pass prunes what is shared while projects keep coming, but not what one of them has come to want', async () => {
  const templates = { own: configMap('own'), role: roleNamed('{{ domain }}-{{ team }}') };
  const s = new Scenario(cluster, templates, { projects: {}, projectValues: ['team'] });
  for (const id of ['x', 'y']) await store(s, id, { values: { team: `old-${id}` } });
  await s.sync();
  for (const id of ['x', 'y']) await store(s, id, { values: { team: `new-${id}` } });
  s.template('own');

  const { projects } = await s.fleet();
  const list = projects.list.bind(projects);
  const teams = ['old-y', 'other', 'yet-another'];
  // Each time that the pass has looked, another project comes.
  projects.list = async () => {
    const listed = await list();
    await store(s, `late${++version}`, { values: { team: teams.shift() ?? `team${version}` } });
    return listed;
  };
  const { deleted, errors } = await s.sync();
  expect({ deleted, errors }).toMatchObject({ deleted: 3, errors: [{ project: 'y', state: 'waiting' }] });
  expect(await s.get(`/apis/rbac.authorization.k8s.io/v1/clusterroles/${s.id}-old-y`)).toBeDefined();
});
