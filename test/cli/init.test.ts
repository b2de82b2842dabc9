import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { loadWorkspace } from '../../lib/workspace/load.ts';
import { createWorkspace } from '../../lib/workspace/starter/create.ts';
import { starterFor } from '../../lib/workspace/starter/starter.ts';
import { readDocuments } from '../../lib/yaml/read.ts';
import { kubestamp } from '../support/cli.ts';
import { useCluster } from '../support/scenario.ts';
import { writeFiles, writeWorkspace } from '../support/workspace.ts';

const cluster = useCluster();

const read = (...path: string[]): string => readFileSync(join(...path), 'utf8');

it('writes a starter that syncs as it stands, to the context that was current', async () => {
  const home = writeWorkspace({ '.kube/config': cluster.kubeconfig });
  const run = (...args: string[]) =>
    kubestamp(['-C', 'new/platform', ...args, '--json'], {
      cwd: home,
      env: { HOME: `${home}/`, KUBECONFIG: undefined },
    });
  expect((await run('init')).json.kubeconfig).toEqual({ file: '~/.kube/config', context: 'local' });

  writeFiles(home, { '.kube/config': cluster.kubeconfig.replace('current-context: local', 'current-context: other') });
  expect((await run('sync')).json).toMatchObject({ created: 15, errors: [] });
  expect((await run('sync')).json).toMatchObject({ unchanged: 15 });
  const names = await cluster.kubectl([
    'get',
    'quota,limits,rolebindings,netpol',
    '-n',
    'example-production',
    '-o',
    'name',
  ]);
  expect(names.match(/[^/]+(?=\n)/g)).toEqual(['quota', 'defaults', 'developers-view', 'same-namespace']);
});

it('finds the context in a list of kubeconfigs, whatever its name', async () => {
  const context = 'arn:aws:eks:us-east-1:123456789012:cluster/east';
  const cwd = writeWorkspace({
    first: `current-context: ${context}`,
    second: cluster.kubeconfig.replace('- name: local', `- name: ${context}`),
  });
  const { json } = await kubestamp(['init', '--json'], {
    cwd,
    env: { KUBECONFIG: ['absent', 'first', 'second'].join(delimiter) },
  });
  expect(json.kubeconfig).toEqual({ file: expect.stringMatching(/\/second$/), context });
  expect(read(cwd, 'kubestamp.yaml')).toContain('clusters:\n  east:');
});

it('says so if there is no context, and writes a workspace that validates and fits its schema', async () => {
  const cwd = writeWorkspace({ '.gitignore': 'node_modules' });
  expect(await kubestamp(['init'], { cwd })).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('no current context'),
  });
  expect((await kubestamp(['validate', '--json'], { cwd })).json).toMatchObject({ valid: true, objects: 15 });
  expect(read(cwd, '.gitignore')).toBe('node_modules\n.kubestamp/\n');

  const text = read(cwd, 'kubestamp.yaml');
  expect(text).toMatch(/^# yaml-language-server: \$schema=\.\/kubestamp\.schema\.json\n/);
  const schema = z.fromJSONSchema(JSON.parse(read(cwd, 'kubestamp.schema.json')));
  expect(schema.safeParse(readDocuments(text, 'kubestamp.yaml')[0]).error).toBeUndefined();
  expect(schema.safeParse({ domians: {} }).success).toBe(false);
});

it.each(['kubestamp.yaml', 'templates/mine.yaml'])('writes nothing where %s exists', async (file) => {
  const cwd = writeWorkspace({ [file]: 'mine' });
  expect(await kubestamp(['init'], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`${file} exists`),
  });
  expect([readdirSync(cwd).length, read(cwd, file)]).toEqual([1, 'mine']);
});

it.each([
  ['My Platform_2!', 'my-platform-2'],
  ['007', '007'],
  ['日本', 'platform'],
  [`${'a'.repeat(43)}-bbbbbbbbbb`, 'a'.repeat(43)],
])('names the installation in the folder %s, and never twice alike', async (folder, stem) => {
  const newName = async (): Promise<string> => {
    const directory = join(writeWorkspace({}), folder);
    createWorkspace(directory, starterFor(undefined));
    return (await loadWorkspace(directory)).config.name;
  };
  const name = await newName();
  expect(name).toMatch(new RegExp(`^${stem}-[0-9a-f]{8}$`));
  expect(await newName()).not.toBe(name);
});

it('prints the schema of an event', async () => {
  const schema = z.fromJSONSchema((await kubestamp(['schema', 'event'])).json);
  const details = [{ id: 'a', values: { cpu: 4 } }, { values: {} }, { id: 'a', values: { cpu: { env: 'HOME' } } }];
  expect(details.map((detail) => schema.safeParse(detail).success)).toEqual([true, false, false]);
});
