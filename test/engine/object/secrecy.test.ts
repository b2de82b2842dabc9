import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { StatusReader } from '../../../lib/cli/status/read.ts';
import { planCluster } from '../../../lib/fleet/reconcile.ts';
import { webhook } from '../../support/admission.ts';
import { binding, claim, configMap, object, secret } from '../../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster();

const FILTERS = ['', ' | base64', ' | json', ' | json | base64', ' | base64 | json', ' | default: none'];
const GLUE = [
  '-',
  '.',
  ' ',
  '\n',
  '"',
  "'",
  '\\',
  '<&>',
  '\u00a0',
  '\u0007',
  '\u2028',
  'é',
  '😀',
  ']',
  '[',
  '/',
  ': ',
  '%q',
  '{"a": "',
];

/** Awkward text between words that occur nowhere else. */
const secrets = fc
  .array(fc.tuple(fc.stringMatching(/^Z[qxzj]{7}$/), fc.constantFrom(...GLUE)), { minLength: 2, maxLength: 3 })
  .map((parts) => parts.flat().slice(0, -1).join(''));

const VALUE = 'VALUE';

/** Each is accepted at first if it can be, and then refused. */
const objectsOf = (isSecond: boolean): Loose[] => [
  configMap('label', {}, { labels: { a: VALUE } }),
  configMap('label-key', {}, { labels: { [VALUE]: 'a' } }),
  configMap('key', { [VALUE]: 'a' }),
  secret('key', { [VALUE]: 'a' }),
  object('v1', 'Secret', 'data', { data: { a: VALUE } }),
  object('v1', 'Service', 'field', { spec: { [VALUE]: 'a' } }),
  object('v1', 'Service', 'number', { spec: { ports: [{ port: VALUE }] } }),
  { ...claim(), spec: { resources: { requests: { storage: VALUE } } } },
  configMap('readiness', {}, { annotations: { 'kubestamp.dev/ready': `${VALUE} +` } }),
  object('v1', 'Pod', 'diff', {
    spec: {
      containers: [{ name: 'main', image: 'x', env: [{ name: 'A', value: VALUE }] }],
      tolerations: isSecond ? [{ key: 'k', operator: 'Nope' }] : undefined,
    },
  }),
  configMap('quoted', { a: VALUE }),
  secret('quoted', { a: VALUE }),
  ...(isSecond
    ? []
    : [
        object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'quoted', {
          metadata: { annotations: { a: VALUE } },
          roleRef: { kind: 'Role', name: 'a' },
        }),
      ]),
];

/** The middle of each word: as it is, in capitals, and at each alignment of base64. */
function tracesOf(text: string): string[] {
  return (text.match(/Z[qxzj]{7}/g) ?? []).flatMap((word) => [
    word.slice(1, 7),
    word.slice(1, 7).toUpperCase(),
    ...[0, 1, 2].map((offset) => btoa(word.slice(offset, offset + 6))),
  ]);
}

test('no part of a secret, present or past, is in any output about objects that the server refuses', async () => {
  const story = fc.record({
    old: secrets,
    next: secrets,
    change: fc.constantFrom('rotated', 'rotated', 'same', 'plain'),
  });
  const cases = await fc.sample(story, { seed: Number(process.env.SEED ?? 12), numRuns: 3 * FILTERS.length });
  const profiles = Object.fromEntries(
    FILTERS.map((_, index) => [`f${index}`, { templates: `./f${index}`, projects: `filter=f${index}` }]),
  );
  const s = new Scenario(cluster, { account: object('v1', 'ServiceAccount', 'default') }, { profiles });
  await webhook(
    cluster,
    cases.map((_, index) => s.namespace(`p${index}`)),
    ({ name, operation, object: next, oldObject: old }) => {
      if (name !== 'quoted' || operation === 'CREATE') return {};
      const both = JSON.stringify([old, next].map((each) => [each?.data, each?.metadata.annotations.a]));
      const text = both + both.toUpperCase();
      return {
        allowed: false,
        status: { code: 422, message: text, details: { causes: [{ field: text, message: text }] } },
      };
    },
  );
  const shown: unknown[] = [];
  for (const isSecond of [false, true]) {
    for (const [index, filter] of FILTERS.entries()) {
      const texts = objectsOf(isSecond).map((each) => JSON.stringify(each).replaceAll(VALUE, `{{ pw${filter} }}`));
      s.write({ [`f${index}/all.yaml`]: texts.join('\n---\n') });
    }
    s.config.projects = Object.fromEntries(
      cases.map(({ old, next, change }, index) => {
        s.write({ [`secret${index}`]: isSecond && change === 'rotated' ? next : old });
        const pw = isSecond && change === 'plain' ? 'plain' : { file: `secret${index}` };
        return [`p${index}`, { labels: { filter: `f${index % FILTERS.length}` }, values: { pw } }];
      }),
    );
    const everything = { allowMassDelete: true };
    shown.push(
      await s.plan(everything),
      await s.sync(everything),
      await new StatusReader(await s.fleet()).read(),
      s.events,
    );
    shown.push((await s.fleet()).ledgerOf('east').summaries);
  }
  await s.loseState();
  const { reports } = await s.sync({ allowMassDelete: true });
  shown.push(reports, await s.cli('plan', '--format', 'markdown'), await s.cli('validate'), await s.cli('render'));

  const text = JSON.stringify(shown);
  expect(cases.flatMap(({ old, next }) => tracesOf(old + next)).filter((trace) => text.includes(trace))).toEqual([]);
  const useful = [
    'metadata.labels: not a valid label',
    'data[***]: not a valid key',
    'example.com\\" denied it',
    'spec.tolerations[0].operator: not a supported value',
  ];
  expect(useful.filter((words) => !text.includes(words))).toEqual([]);
});

test('a refusal to delete an object that held a secret does not quote it', async () => {
  const s = new Scenario(
    cluster,
    { app: configMap('app', { a: '{{ pw }}' }), other: configMap('other') },
    { values: { pw: { file: 'pw' } } },
  );
  s.write({ pw: 'old-hunter' });
  await s.sync();
  await webhook(cluster, [s.namespace()], ({ oldObject }) => ({
    allowed: false,
    status: { message: oldObject.data.a },
  }));
  s.template('app');
  const { errors } = await s.sync();
  expect(errors).toMatchObject([
    { message: expect.stringMatching(/^cannot remove ConfigMap .* the webhook "\S+" denied it/) },
  ]);
  expect(JSON.stringify(errors)).not.toContain('hunter');
});

test('a key that is or was a secret is masked in a plan, in drift and among additions, and a written one is not', async () => {
  const s = new Scenario(
    cluster,
    { keys: secret('keys', { '{{ pw }}': 'a', written: '{{ pw }}' }) },
    { values: { pw: { file: 'pw' } } },
  );
  s.write({ pw: 'first-hunter' });
  await s.sync();
  await s.edit('secrets/keys', { data: { 'first-hunter': 'Yg==', 'copy-of-first': 'Yg==' } });
  await s.sync();
  expect(await s.summary()).toMatchObject({
    drifts: [{ fields: ['/data/***'], managers: ['intruder'] }],
    objects: expect.arrayContaining([expect.objectContaining({ additions: ['intruder: /data/***'] })]),
  });
  s.write({ pw: 'second-hunter' });
  expect((await s.plan()).changes[0]?.fields?.map(({ path }) => path).sort()).toEqual([
    '/data/***',
    '/data/***',
    '/data/written',
  ]);
});

test('the content of a creation, and of a binding that goes or stays, shows no secret in a value or a key', async () => {
  const team = { ...binding(), subjects: [{ kind: 'Group', name: '{{ pw }}' }] };
  const s = new Scenario(
    cluster,
    { team, app: configMap('app', { '{{ pw }}': '{{ pw | base64 }}' }), login: secret('login', { written: 'hunter' }) },
    { values: { pw: { file: 'pw' } }, projects: { a: {}, b: {} } },
  );
  s.write({ pw: 'old-hunter' });
  const { changes } = await s.plan();
  expect(changes.map(({ content }) => content)).toEqual(
    expect.arrayContaining([{ data: { '***': '***' } }, { data: { written: '***' } }]),
  );
  await s.sync();
  s.write({ pw: 'new-hunter' });
  s.template('team');
  delete s.config.projects.b;
  const later = await planCluster(await s.fleet(), 'east');
  expect(later.changes.find(({ action }) => action === 'deleted')?.previous).toHaveProperty('subjects');
  expect(later.kept).toMatchObject([{ bindings: [{ content: { subjects: [{ name: '***' }] } }] }]);
  expect(JSON.stringify([changes, later])).not.toMatch(/hunter|aHVudGVy|dW50ZX/);
});

test.each(['its mark is removed', 'it is released and adopted again'])(
  'a past secret stays hidden when %s',
  async (how) => {
    const db = (url: string) => configMap('db', { url }, { annotations: { 'kubestamp.dev/adopt': 'true' } });
    const s = new Scenario(cluster, { other: configMap('other') }, { values: { password: { file: 'password' } } });
    s.write({ password: 'kumquat' });
    await s.sync();
    await s.create('configmaps', configMap('db'));
    s.template('db', db('pg://{{ password }}@db'));
    await s.sync();
    if (how.includes('mark')) await s.edit('configmaps/db', { metadata: { annotations: null } });
    else {
      s.template('db');
      await s.sync();
    }
    s.template('db', db('pg://db'));
    await s.restart();
    const plan = await s.plan();
    expect(plan).toMatchObject({ updated: 1 });
    expect(JSON.stringify(plan)).not.toContain('kumquat');
  },
);
