import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import { waitFor } from '../../../scripts/local/wait.ts';
import { type Loose, Scenario } from '../../support/scenario.ts';

export const DEFINITION = 'resourcesummaries.lib.projectsveltos.io';
export const ALL_FLAGS = { resourcesChanged: true, helmResourcesChanged: true, kustomizeResourcesChanged: true };

const TEMPLATES = {
  settings: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { a: '1', free: '1' } },
  role: { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: '{{ namespace }}' } },
};

/** A workspace that has Sveltos turned on, with a Sveltos namespace of its own. The test plays the agent. */
export class SveltosScenario extends Scenario {
  readonly home = `sveltos-${this.id}`;
  version = 'v1beta1';

  static async on(cluster: LocalCluster, config: Loose = {}): Promise<SveltosScenario> {
    const ignore = [{ kind: 'ConfigMap', paths: ['/data/free'] }];
    const scenario = new SveltosScenario(cluster, TEMPLATES, { ignore, ...config });
    scenario.config.clusters.east.sveltos = { namespace: scenario.home };
    await scenario.create('/api/v1/namespaces', { metadata: { name: scenario.home } });
    return scenario;
  }

  get collection(): string {
    return `/apis/lib.projectsveltos.io/${this.version}/namespaces/${this.home}/resourcesummaries`;
  }

  async summaries(): Promise<Loose[]> {
    return (await this.get(this.collection))?.items;
  }

  raise(summary: Loose | undefined, status: Loose): Promise<Loose> {
    return this.edit(`${this.collection}/${summary?.metadata.name}/status`, { status }, 'agent');
  }
}

/** Replaces whichever definition the cluster has. */
export async function installDefinition(cluster: LocalCluster, definition: string, version: string): Promise<void> {
  await cluster.kubectl(['delete', 'crd', DEFINITION, '--ignore-not-found']);
  await cluster.kubectl(['create', '-f', '-'], definition);
  const path = `/apis/lib.projectsveltos.io/${version}`;
  for (const each of [path, `${path}/resourcesummaries`]) {
    await waitFor(each, async () => (await cluster.api('GET', each)).status === 200 || undefined);
  }
}
