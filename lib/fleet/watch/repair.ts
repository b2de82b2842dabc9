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

/** Only whole passes bring a revision, judge it for a rollout, and hear from Sveltos' agent. */
export async function isSteady(fleet: Fleet, { cluster, revision, ending }: ClusterReport): Promise<boolean> {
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
