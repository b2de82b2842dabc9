import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { secretSlot } from '../../../lib/aws/secret-slot.ts';
import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import type { Finished } from '../../../scripts/local/process.ts';
import { sizesOn, tamper } from '../../fleet/rollout/stopped-rollout.ts';
import type { Loose } from '../../support/scenario.ts';
import { writeFiles, writeWorkspace } from '../../support/workspace.ts';
import { east, stack } from './world.ts';

let count = 0;

export function configMap(name: string, data: Loose = { size: '{{ size }}' }): Loose {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data };
}

/** A workspace for the shared stack, with a name, a domain and secrets of its own. */
export class Installation {
  readonly id = `s${++count}`;
  readonly folder = writeWorkspace({});
  readonly config: Loose;
  templates: Record<string, Loose> = { app: configMap('app') };

  /** `kubeconfigs` are stored as secrets, by the cluster's name. */
  static async create(config: Loose = {}, kubeconfigs: Loose = { east: east.kubeconfig }): Promise<Installation> {
    const installation = new Installation(config);
    for (const [name, text] of Object.entries(kubeconfigs)) {
      const secret = await installation.store(name, text);
      installation.config.clusters[name] = { ...config.clusters?.[name], kubeconfig: { secret } };
    }
    return installation;
  }

  private constructor(config: Loose) {
    const basics = { name: this.id, templates: './templates', domains: { [this.id]: {} }, projects: { a: {} } };
    this.config = { ...basics, values: { size: 'small' }, projectValues: ['size'], ...config, clusters: {} };
  }

  /** Returns the secret's full name. */
  async store(name: string, text: string): Promise<string> {
    const secret = `kubestamp/${this.id}/${name}`;
    await secretSlot(secret).write(text);
    return secret;
  }

  kubestamp(...args: string[]): Promise<Finished> {
    rmSync(join(this.folder, 'templates'), { recursive: true, force: true });
    const files = Object.entries(this.templates).map(([name, body]) => [
      `templates/${name}.json`,
      JSON.stringify(body),
    ]);
    writeFiles(this.folder, { 'kubestamp.yaml': JSON.stringify(this.config), ...Object.fromEntries(files) });
    return stack.kubestamp(this.folder, ...args);
  }

  /** Runs a command that must succeed. */
  async json(...args: string[]): Promise<Loose> {
    const { status, stdout, stderr } = await this.kubestamp(...args, '--json');
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  }

  /** Publishes, and lets the functions do all that follows from it. */
  async roll(): Promise<void> {
    await this.json('publish');
    await stack.deliver();
  }

  /** The `size` in each project's ConfigMap of this name. */
  sizesOn(cluster: LocalCluster, name = 'app'): Promise<Record<string, string>> {
    return sizesOn(cluster, this.id, name);
  }

  /** Changes project a's ConfigMap, as someone else would. */
  tamper(cluster: LocalCluster): Promise<void> {
    return tamper(cluster, `a-${this.id}`);
  }
}

export async function tickAndDeliver(): Promise<void> {
  expect(await stack.tick()).toEqual({});
  await stack.deliver();
}
