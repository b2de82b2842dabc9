import { groupKindOf, keyOf } from '../../kube/manifest.ts';
import { Lease } from '../../state/lease.ts';
import type { Fleet } from '../fleet.ts';
import { type ClusterReport, provisionProject } from '../reconcile.ts';
import { ownerFilterOf, type Scope } from '../scope.ts';
import type { WatchedRecords } from './records.ts';

export interface RepairOptions {
  scope?: Scope;
  /** Stops a repair that is under way. The end of a watch waits for it instead. */
  signal: AbortSignal;
  /** Between two repairs of one project, so that a fight with a controller does not run them back to back. */
  restMs: number;
  onRepair(report: ClusterReport, project: string): void;
}

/**
 * A partial pass for each of the projects, on the revision of the last whole pass. False if that does not settle them, so
 * that a whole pass is due. It holds the lease, or a whole pass beside it would record over what it has found.
 */
export async function repairProjects(
  fleet: Fleet,
  last: ClusterReport,
  records: WatchedRecords,
  projects: string[],
  { scope, signal, onRepair }: Omit<RepairOptions, 'restMs'>,
): Promise<boolean> {
  const { table, host } = fleet.services;
  if (!(await isSteady(fleet, last))) return false;
  const lease = await Lease.acquire(table, last.cluster, { host, keepsEpoch: true });
  if (!lease) return false;
  const repair = async (project: string): Promise<boolean> => {
    const report = await provisionProject(fleet, last.cluster, project, AbortSignal.any([signal, lease.signal]), {
      inScope: ownerFilterOf(scope),
      mayRepair: (key) => records.projectOf(key) === project,
      goesOn: true,
    });
    if (report.owners.length > 0) onRepair(report, project);
    return isSettled(report);
  };
  try {
    return (await Promise.all(projects.map(repair))).every(Boolean);
  } finally {
    await lease.release();
  }
}

/** Takes in a project's provision. False if it has left something that only a whole pass does. */
export async function settleProvision(
  fleet: Fleet,
  last: ClusterReport,
  records: WatchedRecords,
  project: string,
  { ending, problems, owners, revision }: ClusterReport,
): Promise<boolean> {
  // The cluster's status tells of each owner that was in trouble.
  const isWell = owners.every(({ id, state }) => state === 'ready' && (records.stateOf(id) ?? state) === state);
  if (ending !== 'complete' || problems.length > 0 || !isWell || revision !== last.revision) return false;
  const summaries = await records.include(project, owners);
  const watched = new Set(last.listed.map(({ resource }) => groupKindOf(resource)));
  const isDone = summaries.every(
    ({ owner, objects, awaitsPruning }) =>
      // A tenant that is no longer placed may have access to lose.
      owners.some(({ id }) => id === owner) &&
      !awaitsPruning &&
      objects.every((object) => watched.has(groupKindOf(object)) && records.projectOf(keyOf(object)) === project),
  );
  return summaries.length > 0 && isDone && isSteady(fleet, last);
}

/** Only whole passes bring a revision, judge it for a rollout, and hear from Sveltos' agent. */
async function isSteady(fleet: Fleet, { cluster, revision, ending }: ClusterReport): Promise<boolean> {
  const workspace = await fleet.services.workspaces.on(cluster);
  if (ending !== 'complete' || !workspace || workspace.digest !== revision) return false;
  const { clusters, rollout } = workspace.config;
  if (clusters[cluster]?.sveltos) return false;
  return rollout.length === 0 || (await fleet.statuses.get(cluster))?.proven === revision;
}

/** A tenant that begins or ceases to be in trouble bears on the cluster's status, and may need something deleted. */
function isSettled({ ending, problems, owners }: ClusterReport): boolean {
  const isNews = owners.some(({ state, transitioned }) => transitioned && state !== 'drifted');
  return ending === 'complete' && problems.length === 0 && owners.length > 0 && !isNews;
}
