import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { renderCluster } from '../../../../lib/fleet/render.ts';
import { Redactor } from '../../../../lib/kube/redactor.ts';
import { workspaceProjects } from '../../../../lib/workspace/project.ts';
import type { LocalCluster } from '../../../../scripts/local/cluster.ts';
import { type Loose, Scenario } from '../../../support/scenario.ts';
import { type Files, writeWorkspace } from '../../../support/workspace.ts';

const MAP = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'made' } };

/** A function that notes its input and environment in the file `calls`, and then does what `body` says. */
export function script(body: string): { 'main.cjs': string } {
  return {
    'main.cjs': `const fs = require('node:fs');
const input = JSON.parse(fs.readFileSync(0, 'utf8'));
fs.appendFileSync('calls', JSON.stringify({ input, env: process.env }) + '\\n');
const MAP = ${JSON.stringify(MAP)};
const reply = (items, results) => console.log(JSON.stringify({ ...input, items, results }));
${body}`,
  };
}

export function withFunction(
  cluster: LocalCluster,
  body: string,
  settings: Loose = {},
  config: Loose = {},
): [Scenario, () => Loose[]] {
  const profiles = { app: { function: { command: ['node', 'main.cjs'], ...settings } } };
  const scenario = scenarioOf(cluster, profiles, { ...script(body), calls: '' }, config);
  const lines = newLinesIn(join(scenario.folder, 'calls'));
  return [scenario, () => lines().map((line) => JSON.parse(line))];
}

export function scenarioOf(cluster: LocalCluster, profiles: Loose, files: Files, config: Loose = {}): Scenario {
  const scenario = new Scenario(cluster, {}, { profiles, ...config });
  scenario.write(files);
  return scenario;
}

export function chart(templates: Record<string, string>, folder = 'chart'): Files {
  const files = Object.entries(templates).map(([name, text]) => [`${folder}/templates/${name}.yaml`, text]);
  return { [`${folder}/Chart.yaml`]: 'apiVersion: v2\nname: app\nversion: 1.0.0\n', ...Object.fromEntries(files) };
}

/** Puts scripts on PATH that note each call and then start the real programs. Gives the calls since it was last asked. */
export function watchTools(): () => string[] {
  const folder = writeWorkspace({ log: '' });
  const scripts = ['helm', 'kustomize'].map((name) => {
    const real = execFileSync('which', [name], { encoding: 'utf8' }).trim();
    return [name, `#!/bin/sh\necho ${name} >> '${folder}/log'\nexec '${real}' "$@"\n`] as const;
  });
  const bin = writeWorkspace(Object.fromEntries(scripts));
  for (const [name] of scripts) chmodSync(join(bin, name), 0o755);
  setEnv('PATH', bin + delimiter + process.env.PATH);
  return newLinesIn(join(folder, 'log'));
}

function newLinesIn(file: string): () => string[] {
  let seen = 0;
  return () => {
    const lines = readFileSync(file, 'utf8').split('\n').slice(seen, -1);
    seen += lines.length;
    return lines;
  };
}

export function setEnv(name: string, value: string): void {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** What the command `render` computes. */
export async function rendered(scenario: Scenario) {
  const fleet = await scenario.fleet();
  const workspace = await fleet.services.workspaces.newest();
  const projects = workspaceProjects(workspace.config);
  const context = { fleet, workspace, projects, cluster: 'east', redactor: new Redactor(), readOnly: true };
  return renderCluster({ ...context, masked: true }, {});
}

export async function storedOutputs(scenario: Scenario) {
  return (await scenario.fleet()).services.table.query('outputs/east');
}

export async function secretData(scenario: Scenario, name: string, project = 'a'): Promise<Record<string, string>> {
  const data: Record<string, string> = (await scenario.get(`secrets/${name}`, project))?.data ?? {};
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text, 'base64').toString()]));
}
