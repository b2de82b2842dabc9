import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { revisionsIn } from '../../../lib/fleet/rollout/revisions.ts';
import { revisionsInBucket } from '../../../lib/stack/revisions.ts';
import { writeWorkspace } from '../../support/workspace.ts';
import { kubeconfigOf, startGate } from '../support/gate.ts';
import { configMap, Installation, tickAndDeliver } from '../support/installation.ts';
import {
  bodiesIn,
  EKS_ROLE,
  east,
  messages,
  outcomes,
  recorder,
  stack,
  tableItems,
  variables,
  west,
} from '../support/world.ts';

test('a warm function follows a secret value, and a kubeconfig that now points at an empty cluster', async () => {
  variables.KUBESTAMP_TICK_SECONDS = '1';
  const it = await Installation.create();
  it.config.values.size = { secret: await it.store('size', 'first-value') };
  await it.roll();
  expect(await it.sizesOn(east)).toEqual({ a: 'first-value' });

  await it.store('size', 'second-value');
  await expect.poll(() => tickAndDeliver().then(() => it.sizesOn(east))).toEqual({ a: 'second-value' });
  await it.store('east', west.kubeconfig);
  await expect.poll(() => tickAndDeliver().then(() => it.sizesOn(west))).toEqual({ a: 'second-value' });
  expect(stack.workers('reconcile')).toHaveLength(1);
});

test('a rotated token is picked up on the first 401, while the old one is still cached', async () => {
  let valid = 'old';
  const refused: string[] = [];
  const server = await startGate(east, (token) => token === valid || !refused.push(token));
  const it = await Installation.create({}, { east: kubeconfigOf(server, { token: valid }) });
  await it.roll();
  await it.tamper(east);

  valid = 'new';
  await it.store('east', kubeconfigOf(server, { token: valid }));
  await tickAndDeliver();
  expect(refused).toContain('old');
  expect(await it.sizesOn(east)).toEqual({ a: 'small' });
  expect(stack.logs.filter(({ level }) => level === 'ERROR')).toEqual([]);
});

test('the stock EKS kubeconfig is signed in process, as the role that cluster add names', async () => {
  variables.PATH = writeWorkspace({});
  const signed: URL[] = [];
  const server = await startGate(east, (token) => {
    const url = URL.parse(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());
    return url !== null && signed.push(url) > 0;
  });
  const args = ['--region', 'eu-west-1', 'eks', 'get-token', '--cluster-name', 'prod', '--output', 'json'];
  const exec = { command: 'aws', args, env: [{ name: 'AWS_PROFILE', value: 'mine' }] };
  const file = join(writeWorkspace({ config: kubeconfigOf(server, { exec }) }), 'config');
  const it = await Installation.create({}, {});
  const { kubeconfig } = await it.json('cluster', 'add', 'eks', '--kubeconfig', file, '--role-arn', EKS_ROLE);
  expect(kubeconfig).toEqual({ secret: 'kubestamp/clusters/eks' });
  it.config.clusters.eks = { kubeconfig };
  await it.roll();

  expect(await it.sizesOn(east)).toEqual({ a: 'small' });
  const assumed = recorder.calls.filter(({ operation }) => operation === 'sts:AssumeRole');
  expect(assumed).toMatchObject([{ caller: 'reconcile', input: { RoleArn: EKS_ROLE } }]);
  expect(signed.at(-1)?.host).toBe('sts.eu-west-1.amazonaws.com');
  // ASIA marks the temporary key of an assumed role.
  expect(signed.at(-1)?.searchParams.get('X-Amz-Credential')).toMatch(/^ASIA/);
});

test('a stored kubeconfig can run no command and read no file', async () => {
  const folder = writeWorkspace({ token: 'from-a-file' });
  const tokens: string[] = [];
  const server = await startGate(east, (token) => tokens.push(token) > 0);
  const kubeconfigs = {
    runs: kubeconfigOf(server, { exec: { command: 'touch', args: [join(folder, 'ran')] } }),
    reads: kubeconfigOf(server, { tokenFile: join(folder, 'token') }),
  };
  await (await Installation.create({}, kubeconfigs)).roll();
  expect(messages().filter((message) => message.includes('may not read a file or run a command'))).toHaveLength(2);
  expect(existsSync(join(folder, 'ran'))).toBe(false);
  expect(tokens).toEqual([]);
});

test('no secret reaches the table, the revision, the logs or the events, even when the server echoes it', async () => {
  const password = 'correct horse battery!';
  const it = await Installation.create({ projects: { a: {}, b: { values: { label: { secret: '' } } } } });
  const reference = { secret: await it.store('password', password) };
  it.config.values = { size: reference, label: 'plain' };
  it.config.projects.b.values.label = reference;
  it.templates.login = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login' },
    stringData: { p: '{{ size }}' },
  };
  it.templates.echo = { ...configMap('echo'), metadata: { name: 'echo', labels: { echo: '{{ label }}' } } };
  const { revision } = await it.json('publish');
  await stack.deliver();
  await it.tamper(east);
  await tickAndDeliver();
  expect(await it.sizesOn(east)).toMatchObject({ a: password });

  const { files } = await revisionsIn(revisionsInBucket(stack.deployed.outputs.Bucket)).get(revision);
  const attributes = (await tableItems()).flatMap((item) => Object.values(item));
  const places = {
    table: attributes.map(({ B, ...rest }) => (B ? gunzipSync(B).toString() : JSON.stringify(rest))).join(),
    revision: Buffer.concat([...files.values()]).toString(),
    logs: JSON.stringify(stack.logs),
    events: JSON.stringify(await bodiesIn(outcomes)),
  };
  for (const place of ['table', 'logs', 'events'] as const) expect(places[place]).toContain('not a valid label');
  const token = /token: (.+)/.exec(east.kubeconfig)?.[1] ?? '';
  for (const secret of [password, btoa(password), token]) expect(Object.values(places).join()).not.toContain(secret);
});
