import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { JsonMap } from '../lib/base/json.ts';
import { toYaml } from '../lib/yaml/write.ts';
import { type LocalCluster, startCluster } from '../scripts/local/cluster.ts';
import { outputOf } from '../scripts/local/process.ts';
import { startProxy } from '../scripts/local/proxy.ts';
import { times, type Workload } from './workloads.ts';

export const CLI = join(import.meta.dirname, '../dist/cli.js');

/** A fresh cluster, and a workspace that puts a workload on it. */
export class Site implements AsyncDisposable {
  readonly workload: Workload;
  readonly cluster: LocalCluster;
  readonly folder: string;
  /** By way of the delay, if the workload has one. */
  readonly kubeconfig: string;
  readonly config: JsonMap;
  readonly #resources: AsyncDisposableStack;

  static async open(workload: Workload): Promise<Site> {
    await using resources = new AsyncDisposableStack();
    const cluster = resources.adopt(await startCluster(), (started) => started.stop());
    const proxy = workload.roundTripMs
      ? await startProxy(cluster.server, { delayMs: workload.roundTripMs })
      : undefined;
    resources.defer(() => proxy?.stop());
    const folder = resources.adopt(await mkdtemp(join(tmpdir(), 'kubestamp-bench-')), (path) =>
      rm(path, { recursive: true }),
    );
    for (const manifest of workload.prerequisites ?? []) {
      await cluster.kubectl(['create', '-f', '-'], JSON.stringify(manifest));
      await cluster.kubectl(['wait', '--for=condition=Established', '-f', '-'], JSON.stringify(manifest));
    }
    const site = new Site(workload, cluster, folder, cluster.kubeconfigFor('admin', proxy?.url), resources.move());
    await site.write('kubeconfig', site.kubeconfig);
    for (const [index, template] of workload.templates.entries())
      await site.write(`templates/${index}.yaml`, toYaml(template));
    await site.configure({});
    return site;
  }

  private constructor(
    workload: Workload,
    cluster: LocalCluster,
    folder: string,
    kubeconfig: string,
    resources: AsyncDisposableStack,
  ) {
    this.workload = workload;
    this.cluster = cluster;
    this.folder = folder;
    this.kubeconfig = kubeconfig;
    this.#resources = resources;
    this.config = {
      templates: './templates',
      values: { version: '1' },
      domains: { production: {} },
      clusters: { bench: { kubeconfig: { file: './kubeconfig' } } },
      projects: Object.fromEntries(times(workload.tenants, (index) => [`p${index}`, {}])),
    };
  }

  get objectCount(): number {
    return this.workload.tenants * this.workload.templates.length;
  }

  /** Changes keys of kubestamp.yaml. */
  configure(keys: JsonMap): Promise<void> {
    return this.write('kubestamp.yaml', toYaml(Object.assign(this.config, keys)));
  }

  /** Changes one object of each tenant. */
  changeTemplate(): Promise<void> {
    return this.configure({ values: { version: '2' } });
  }

  async write(path: string, text: string): Promise<void> {
    await mkdir(dirname(join(this.folder, path)), { recursive: true });
    await writeFile(join(this.folder, path), text);
  }

  /** Runs the built command line, which must succeed. */
  kubestamp(...args: string[]): Promise<string> {
    return outputOf(process.execPath, [CLI, '-C', this.folder, ...args]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#resources.disposeAsync();
  }
}
