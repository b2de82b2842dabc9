import { userInfo } from 'node:os';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { tallied } from '../../lib/fleet/history/passes.ts';
import { changeProject } from '../../lib/fleet/projects/change.ts';
import type { HistoryEntry } from '../../lib/state/history.ts';
import { configMap, projects, quota, secret } from '../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../support/scenario.ts';

const cluster = useCluster();
const me = userInfo().username;

const QUOTA = quota({ pods: '{{ pods }}' });
const settings = () => ({ values: { pods: '5' }, projectValues: ['pods'] });
const stored = async (s: Scenario) => (await s.fleet()).history.list();

test('tells who changed a quota: by a team file, kubestamp.yaml, a rollback or by hand', async () => {
  const s = new Scenario(
    cluster,
    { quota: QUOTA },
    { ...settings(), projectFiles: './teams', projectLabels: { team: {} } },
  );
  s.write({ 'teams/pay.yaml': 'values: { pods: 6 }' });
  await s.cli('sync');
  s.write({ 'teams/pay.yaml': 'values: { pods: 7 }\nlabels: { team: x }' });
  await s.cli('sync');
  s.config.values.pods = '8';
  s.config.projects.a = { domains: { [s.id]: { values: { pods: '9' } } } };
  await s.cli('sync');
  expect((await s.cli('rollback')).stderr).toBe(
    'warning: sync and run keep to this revision until the workspace changes\n',
  );
  await s.edit('resourcequotas/quota', { spec: { hard: { pods: '50' } } }, 'kubectl-edit');
  await s.cli('sync');

  const field = `domains.${s.id}.values.pods`;
  const shared = (old: string, now: string) => [{ field: 'values.pods', old, new: now }, { field: 'kubestamp.yaml' }];
  expect((await s.cli('history', '--project', 'a', '--json')).json).toMatchObject([
    { kind: 'drift', action: 'repaired', by: 'kubectl-edit', cluster: 'east', changes: [{ field: '/spec/hard/pods' }] },
    { kind: 'revision', action: 'rolled back', by: me, changes: shared('8', '5') },
    { kind: 'project', by: me, changes: [{ field, old: '9' }] },
    { kind: 'revision', action: 'published', changes: shared('5', '8') },
    { kind: 'project', changes: [{ field, new: '9' }] },
    { kind: 'project', action: 'added' },
  ]);
  expect((await s.cli('history', '--project', 'pay')).stdout).toMatch(
    /Z {2}project pay: changed in revision \w{12}, by .+\n {4}labels.team: \(unset\) -> "x"\n {4}values.pods: "6" -> "7"\n/,
  );
  expect((await s.cli('history', '--limit', '1')).stdout).toContain('and earlier ones');
  expect((await s.cli('history', '--project', 'pya')).status).toBe(2);
});

test("has a project's whole life, also once it is gone, and nothing for what changes nothing", async () => {
  const s = new Scenario(cluster, { quota: QUOTA }, settings());
  await s.sync();
  for (const line of [
    'project add c --value pods=6',
    'project set c --value pods=7',
    'project set c --value pods=7',
    'pause --project c --for 1h --reason why',
    'resume --project c',
    'project archive c',
    'project delete c',
  ]) {
    expect(await s.cli(...line.split(' '))).toMatchObject({ status: 0 });
  }
  expect((await s.cli('history', '--project', 'c', '--json')).json.reverse()).toMatchObject([
    { action: 'added', by: me, changes: [{ field: 'values.pods', new: '6' }] },
    { action: 'changed', changes: [{ field: 'values.pods', old: '6', new: '7' }] },
    { action: 'paused', by: me, reason: 'why' },
    { action: 'resumed', by: me },
    { action: 'archived' },
    { kind: 'confirmation', by: me },
    { kind: 'deletion', objects: [`ResourceQuota ${s.namespace('c')}/quota`] },
  ]);
  const before = await stored(s);
  await s.sync();
  await s.plan();
  expect(await stored(s)).toEqual(before);
});

test('tells who confirmed the deletion of single tenants, and who allowed a mass delete', async () => {
  const s = new Scenario(cluster, { app: configMap('app'), old: configMap('old') }, { projects: projects(22) });
  s.config.domains.x = {};
  s.config.namespace = `{{ project }}-{{ domain }}-${s.id}`;
  for (const project of Object.values<Loose>(s.config.projects).slice(1)) project.placement = { domains: ['x'] };
  await s.sync();
  s.config.projects.p0 = { placement: { domains: ['x'] } };
  expect(await s.cli('project', 'delete', 'p0', '--domain', s.id)).toMatchObject({ status: 0 });
  s.template('old');
  expect(await s.cli('sync', '--allow-mass-delete')).toMatchObject({ status: 0 });
  const { confirmation, deletion } = Object.groupBy(await stored(s), ({ kind }) => kind);
  expect(confirmation).toMatchObject([
    { action: 'allowed a mass delete', by: me, cluster: 'east' },
    { action: 'confirmed', by: me, project: 'p0', domain: s.id },
  ]);
  expect(deletion).toHaveLength(23);
});

test('holds no value that is, or has become, the data of a Secret', async () => {
  const config = { values: { token: 'first-shared', later: '' }, projectValues: ['token', 'later'] };
  const s = new Scenario(cluster, { login: secret('login', { token: '{{ token }}' }) }, config);
  await s.sync();
  s.config.values.token = 'second-shared';
  s.config.projects.a = { domains: { [s.id]: { values: { token: 'third-own' } } } };
  await s.sync();
  const project = {
    id: 'c',
    labels: {},
    values: { token: 'fourth-sent', later: 'fifth' },
    domains: {},
    archived: false,
  };
  await changeProject(
    await s.fleet(),
    { id: 'c', cause: 'created', by: { via: 'api', name: 'x\n2030 forged' } },
    () => project,
  );
  await s.edit('secrets/login', { stringData: { token: 'sixth-edited' } });
  await s.sync();
  const entries = JSON.stringify(await stored(s));
  expect(entries.match(/values\.token/g)).toHaveLength(3);
  expect(entries).not.toMatch(/first|second|third|fourth|sixth/);
  s.template('other', secret('other', { token: '{{ later }}' }));
  const { stdout } = await s.cli('history');
  expect(stdout).toContain('by x\\u000a2030 forged (API)');
  expect(stdout).not.toContain('fifth');
});

test('tells of a change whose process died before it could add to the history', async () => {
  const s = new Scenario(cluster, { quota: QUOTA }, settings());
  const project = { id: 'c', labels: {}, values: { pods: '7' }, domains: {}, archived: false };
  const request = {
    id: 'c',
    cause: 'created',
    by: { via: 'api', name: 'portal' },
    leavesHistoryPending: true,
  } as const;
  await changeProject(await s.fleet(), request, () => project);
  const added = { action: 'added', by: 'portal (API)', changes: [{ field: 'values.pods', new: '7' }] };
  expect(await stored(s)).toEqual([]);
  expect((await s.cli('history', '--json')).json).toMatchObject([added]);
  await s.cli('project', 'archive', 'c');
  expect(await stored(s)).toMatchObject([{ action: 'archived' }, added]);
  expect((await s.cli('history', '--project', 'c', '--json')).json).toHaveLength(2);
});

test('a fight is counted, not listed', async () => {
  const s = new Scenario(cluster, { app: configMap('app') });
  await s.sync();
  for (let round = 1; round <= 12; round++) {
    await s.edit('configmaps/app', { data: { key: `theirs ${round}` } }, 'rival');
    expect(await s.sync({ now: Date.now() + round * 86_400_000 })).toMatchObject({ repaired: 1 });
  }
  const drifts = (await stored(s)).filter(({ kind }) => kind === 'drift');
  // Two ways of handling it, on either side of midnight.
  expect(drifts.length).toBeLessThanOrEqual(4);
  expect(drifts[0]?.by).toBe('rival');
});

test('whatever a tenant varies, and however many a controller fights, a day has few entries and loses no count', async () => {
  const drift = (project: string, by: string, object: string): HistoryEntry => {
    return { at: 0, kind: 'drift', action: 'repaired', cluster: 'east', project, domain: 'd', by, objects: [object] };
  };
  const total = (entries: HistoryEntry[]) => entries.reduce((sum, { count = 1 }) => sum + count, 0);
  const passes = fc.array(fc.array(fc.tuple(fc.nat(40), fc.nat(3)), { maxLength: 30 }), { size: 'medium' });
  await fc.assert(
    fc.property(passes, (all) => {
      const news = all.map((pass) => pass.map(([by, object]) => drift('a', `m${by}`, `o${object}`)));
      const day = news.reduce(tallied, []);
      expect(day.length).toBeLessThanOrEqual(21);
      expect(total(day)).toBe(news.flat().length);
    }),
    { seed: 1, numRuns: 30 },
  );
  const fight = Array.from({ length: 5000 }, (_, index) => drift(`p${index}`, 'rival', 'o'));
  const day = [fight, fight, [drift('p4999', 'kubectl-edit', 'o')]].reduce(tallied, []);
  expect([day.length, total(day), day.at(-1)?.by]).toEqual([202, 10_001, 'kubectl-edit']);
});
