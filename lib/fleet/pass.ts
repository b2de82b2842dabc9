import type { PassOptions } from '../engine/context.ts';
import { runPass } from '../engine/pass.ts';
import type { PassResult } from '../engine/result.ts';
import { Redactor } from '../kube/redactor.ts';
import type { Workspace } from '../workspace/load.ts';
import type { Project } from '../workspace/project.ts';
import type { Fleet } from './fleet.ts';
import { keepHeapTight } from './heap.ts';
import { mergeProjects } from './projects/projects.ts';
import { sourcesOf } from './sources.ts';

export type { PassOptions };

type Setting = Partial<PassOptions> & { workspace: Workspace; stored: Project[]; onlyProject?: string };

/** Hands the engine all that it needs for one cluster. */
export async function passOver(
  fleet: Fleet,
  cluster: string,
  { workspace, stored, onlyProject, ...options }: Setting,
): Promise<PassResult> {
  const { config, profiles } = workspace;
  const [client, digest] = await Promise.all([fleet.clientOf(workspace, cluster), fleet.digest()]);
  const shared = {
    client,
    ledger: fleet.ledgerOf(cluster),
    redactor: new Redactor(),
    signal: options.signal,
    epoch: options.epoch,
  };
  const projects = mergeProjects(workspace, stored, onlyProject);
  await keepHeapTight(projects.length * Object.keys(config.domains).length);
  const readOnly = options.dryRun ?? false;
  return runPass({
    mayDelete: async () => false,
    ...options,
    ...shared,
    sources: await sourcesOf({ ...shared, fleet, workspace, cluster, projects, onlyProject, readOnly }),
    identity: fleet.identityIn(workspace),
    cluster,
    fleetClusters: Object.keys(config.clusters),
    digest,
    adoptNamespaces: config.adoptNamespaces,
    leaves: (profile) => (profiles.find(({ name }) => name === profile) ?? config).mode === 'report',
  });
}
