import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readDocuments } from '../../lib/yaml/read.ts';
import { isWrite } from '../../scripts/local/audit.ts';
import { startProxy } from '../../scripts/local/proxy.ts';
import { kubestamp, spawnKubestamp } from '../support/cli.ts';
import { configMap, NAMESPACE, projects, quota, secret } from '../support/objects.ts';
import { requestsDuring, Scenario, useCluster } from '../support/scenario.ts';

const cluster = useCluster({ audit: true });

describe('exit status 2 touches nothing', () => {
  test('for a broken template, which is named with its line', async () => {
    const s = new Scenario(cluster, { app: configMap('app'), broken: 'kind: ConfigMap\ndata: [' });
    const requests = await requestsDuring(cluster, async () => {
      expect(await s.cli('sync', '--json')).toMatchObject({
        status: 2,
        stderr: expect.stringMatching(/^templates\/broken.yaml:2: /),
        stdout: expect.stringContaining('"errors"'),
      });
    });
    expect([requests, existsSync(join(s.folder, '.kubestamp'))]).toEqual([[], false]);
  });

  test.each([
    [['sync', '--cluster', 'eats'], /no cluster "eats".*east/],
    [['sync', '--project', 'nope'], /no project "nope"; choose from a/],
    [['sync', '--dry-run'], /kubestamp plan/],
    [['project', 'add', 'b', '--cluster', 'eats'], /did you mean "east"/],
    [['sync', '--frobnicate'], /unknown option/],
    [['publish', '--stage', 'prod'], /clusters.east.kubeconfig.*\{ secret: NAME \}/],
    [['project', 'add', 'b', '--value', 'role=admin'], /projectValues/],
    [['project', 'add', 'Not_A_Name'], /lower-case/],
  ])('for %j', async (args, message) => {
    expect(await new Scenario(cluster, { NAMESPACE }).cli(...args)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  });
});

test('render masks secrets unless asked, and prints YAML that reads back the same', async () => {
  const numbers =
    'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {big: 9007199254740993, texts: ["1_0e3", "y", "0X1F", "a\\n---\\nb"]}';
  const s = new Scenario(
    cluster,
    { s: secret('s', { token: '{{ token }}' }), numbers },
    { values: { token: { file: 'token' } } },
  );
  s.write({ token: 'hunter2' });
  const [masked, json, yaml] = await Promise.all([
    s.cli('render'),
    s.cli('render', '--json', '--show-secrets'),
    s.cli('render', '--show-secrets'),
  ]);
  expect(masked.stdout).not.toContain('hunter2');
  expect(json.json[1].stringData).toEqual({ token: 'hunter2' });
  expect(readDocuments(yaml.stdout, 'yaml')).toEqual(readDocuments(json.stdout, 'json')[0]);
  expect(yaml.stdout).toContain('big: 9007199254740993');
});

test('validate finds missing values and colliding names with no cluster', async () => {
  const config = {
    clusters: {},
    domains: { c: { values: { n: '1' } }, 'b-c': {} },
    projects: { 'a-b': {}, a: { values: { n: '1' } } },
  };
  const { status, json } = await new Scenario(cluster, { quota: quota({ pods: '{{ n }}' }) }, config).cli(
    'validate',
    '--json',
  );
  expect(status).toBe(1);
  expect(json.errors).toMatchObject([
    { project: 'a-b', domain: 'b-c', message: expect.stringContaining('no value for "n"') },
    { project: 'a', domain: 'b-c', message: expect.stringContaining('belongs to tenant/a-b/c') },
  ]);
});

test('plan writes nothing, shows one change to many tenants once, and dry-runs only what would change', async () => {
  const template = (text: string) => configMap('app', { text: `${text} {{ project }}` });
  const s = new Scenario(cluster, { NAMESPACE, app: template('old') }, { projects: projects(20) });
  const first = await requestsDuring(cluster, async () => {
    expect(await s.cli('plan', '--exit-code')).toMatchObject({
      status: 3,
      stdout: expect.stringContaining('40 to create'),
    });
  });
  expect([first.filter(isWrite), existsSync(join(s.folder, '.kubestamp'))]).toEqual([[], false]);
  await s.sync();
  s.template('app', template('```new'));
  const second = await requestsDuring(cluster, async () => {
    expect((await s.cli('plan', '--json')).json).toMatchObject({
      updated: 20,
      changes: [
        { action: 'updated', count: 20, fields: [{ path: '/data/text', before: 'old p0', after: '```new p0' }] },
      ],
    });
  });
  expect([second.filter(isWrite).length, second.filter(({ dryRun }) => dryRun).length]).toEqual([0, 20]);
  expect((await s.cli('plan', '--format', 'markdown')).stdout).toMatch(
    /^````diff\n~ update ConfigMap .*\(20 in all\)$/m,
  );
  s.template('bad', quota({ pods: '{{ unset }}' }));
  expect((await s.cli('plan', '--exit-code')).status).toBe(1);
});

test('a project is added, changed, explained, archived and added again', async () => {
  const s = new Scenario(
    cluster,
    { quota: quota({ pods: '{{ pods }}' }) },
    { projects: {}, values: { pods: '1' }, projectValues: ['pods'] },
  );
  const pods = async () => (await s.get('resourcequotas/quota', '007'))?.spec.hard.pods;
  expect(
    (await s.cli('project', 'add', '007', '--value', 'pods=2', '--label', 'team=a=b', '--json')).json,
  ).toMatchObject({ created: 2, errors: [] });
  expect(await pods()).toBe('2');
  await s.cli('project', 'set', '007', '--domain-value', `${s.id}.pods=3`);
  expect(await pods()).toBe('3');
  expect((await s.cli('explain', '--project', '007', '--domain', s.id)).stdout).toMatch(
    /pods +"3".*\n +over "2".*\n +over "1"/,
  );
  await s.cli('project', 'archive', '007');
  expect((await s.cli('project', 'list', '--json')).json).toEqual([
    { id: '007', origin: 'table', archived: true, labels: { team: 'a=b' } },
  ]);
  await s.cli('project', 'add', '007');
  expect(await pods()).toBe('3');
});

test('deleting a mistyped project stores nothing, and one that only the cluster remembers is deleted', async () => {
  const s = new Scenario(cluster, { app: configMap('app') }, { projects: { vision: {} } });
  await s.sync();
  s.config.projects = {};
  expect(await s.cli('project', 'delete', 'visoin')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('did you mean "vision"?'),
  });
  // A tombstone would make the id a known one.
  expect((await s.cli('project', 'delete', 'visoin')).status).toBe(2);
  await s.loseState();
  expect((await s.cli('project', 'delete', 'vision', '--json')).json).toMatchObject({ deleted: 1, errors: [] });
});

test('one typo is one error, with its count and the name that was meant', async () => {
  const config = { projects: projects(5), projectValues: ['maxPods'], values: { maxPods: '1' } };
  const s = new Scenario(cluster, { quota: quota({ pods: '{{ maxPod }}' }) }, config);
  const { status, stdout, stderr } = await s.cli('sync');
  expect([status, stdout]).toEqual([1, expect.stringContaining('; 5 owners failed')]);
  expect(stderr.trimEnd().split('\n')).toEqual([
    expect.stringMatching(/^warning: projectValues: no template uses "maxPods"/),
    expect.stringMatching(/^failed: 5 owners alike: .* on east and 2 more$/),
    expect.stringContaining('did you mean "maxPods"?'),
  ]);
  expect((await s.cli('plan')).stdout).toMatch(/^Incomplete plan, with 5 errors/);
});

test('a renamed cluster keeps its objects, and a renamed installation is in conflict with them', async () => {
  const s = new Scenario(cluster, { app: configMap('app') });
  await s.sync();
  s.config.clusters = { west: s.config.clusters.east };
  expect((await s.cli('sync', '--json')).json).toMatchObject({ created: 0, deleted: 0, errors: [] });
  s.config.name = `${s.id}-new`;
  expect((await s.cli('status')).stdout).toMatch(/^.*: every cluster is behind/);
  expect((await s.cli('sync', '--json')).json).toMatchObject({
    deleted: 0,
    errors: [{ message: expect.stringContaining('belongs to the installation') }],
  });
});

test('a sync that is interrupted while it waits for another fails', async () => {
  const proxy = await startProxy(cluster.server, { hang: true });
  onTestFinished(() => proxy.stop());
  const s = new Scenario(cluster, { NAMESPACE }, { clusters: { east: { kubeconfig: { file: 'east' } } } });
  s.write({ east: cluster.kubeconfigFor('certificate-admin', proxy.url) });
  const first = spawnKubestamp(['-C', s.folder, 'sync']);
  onTestFinished(async () => void (await first.stop('SIGKILL')));
  await expect.poll(() => proxy.connections()).toBeGreaterThan(0);
  const second = spawnKubestamp(['-C', s.folder, 'sync']);
  await second.waitForOutput(/waiting for another pass/);
  expect(await second.stop('SIGINT')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/stopping.*nothing was done here/s),
  });
});

test('two commands at once both work, and each object is created once', async () => {
  const s = new Scenario(cluster, { NAMESPACE, app: configMap('app') }, { projects: projects(30) });
  const results = await Promise.all([1, 2].map(() => kubestamp(['-C', s.folder, 'sync', '--json'])));
  expect(results.map(({ status }) => status)).toEqual([0, 0]);
  expect(results.map(({ json }) => json.created).sort()).toEqual([0, 60]);
});

test('a command that was killed does not hold up the next', async () => {
  const proxy = await startProxy(cluster.server, { hang: true });
  onTestFinished(() => proxy.stop());
  const s = new Scenario(cluster, { NAMESPACE }, { clusters: { east: { kubeconfig: { file: 'east' } } } });
  s.write({ east: cluster.kubeconfigFor('certificate-admin', proxy.url) });
  const killed = spawnKubestamp(['-C', s.folder, 'sync']);
  await expect.poll(() => proxy.connections()).toBeGreaterThan(0);
  await killed.stop('SIGKILL');
  proxy.set({});
  expect(await s.cli('sync')).toMatchObject({ status: 0, stderr: '' });
});

test('the built program copes with so many tenants that it tunes its heap', async () => {
  const s = new Scenario(cluster, { NAMESPACE }, { projects: projects(3000) });
  expect((await s.cli('sync', '--project', 'p1', '--json')).json).toMatchObject({ created: 1, errors: [] });
});

test('the embedded state holds no secret', async () => {
  const s = new Scenario(
    cluster,
    { s: secret('s', { token: '{{ token }}' }) },
    { values: { token: { env: 'TOKEN' } } },
  );
  expect((await kubestamp(['-C', s.folder, 'sync'], { env: { TOKEN: 'hunter2' } })).status).toBe(0);
  expect(atob((await s.get('secrets/s'))?.data.token)).toBe('hunter2');
  const files = readdirSync(join(s.folder, '.kubestamp'), { recursive: true, withFileTypes: true }).filter((file) =>
    file.isFile(),
  );
  const stored =
    files.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1')).join() +
    JSON.stringify(await s.summary());
  expect(stored).not.toMatch(new RegExp(`hunter2|${btoa('hunter2').slice(0, 8)}`));
});
