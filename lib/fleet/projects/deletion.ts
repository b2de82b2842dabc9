import { Snapshot } from '../../engine/live/snapshot.ts';
import { isMarkedBy } from '../../engine/object/marks.ts';
import { NAMESPACES } from '../../kube/manifest.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';
import type { Confirmation } from '../../state/confirmations.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Project } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';

/** What a project has on one cluster. */
export interface Holdings {
  cluster: string;
  uids: string[];
  /** Whether the cluster itself answered. If not, these are only the objects on record. */
  isSeen: boolean;
}

/** All that a deletion which is confirmed now may cover. */
export async function holdingsOf(
  fleet: Fleet,
  workspace: Workspace,
  cluster: string,
  project: string,
): Promise<Holdings> {
  const isOwn = (owner: string): boolean => tenantOf(owner)?.project === project;
  const ledger = fleet.ledgerOf(cluster);
  await ledger.load();
  const recorded = ledger.summaries.flatMap(({ owner, objects }) => (isOwn(owner) ? objects : []));
  const identity = fleet.identityIn(workspace);
  const look = async (): Promise<Snapshot> => {
    const snapshot = new Snapshot(await fleet.clientOf(workspace, cluster), identity);
    await snapshot.cover([NAMESPACES, ...ledger.kinds]);
    await snapshot.sweep();
    return snapshot;
  };
  const snapshot = workspace.config.clusters[cluster]?.paused ? undefined : await look().catch(() => undefined);
  const live = [...(snapshot?.objects.values() ?? [])].filter(
    ({ mark }) => mark && isMarkedBy(mark, identity) && isOwn(mark.owner),
  );
  await ledger.addKinds(live);
  return {
    cluster,
    uids: [...new Set([...recorded, ...live].map(({ uid }) => uid))],
    isSeen: snapshot?.problems.length === 0,
  };
}

/** Stores the consent to delete these objects. It comes into force with a tombstone that has what this returns. */
export async function confirm(
  fleet: Fleet,
  project: string,
  at: number,
  holdings: Holdings[],
  namespaces: boolean,
): Promise<Project['deleted']> {
  for (const { cluster, uids } of holdings)
    if (uids.length > 0) await fleet.confirmations.put(cluster, { project, at, uids });
  return { namespaces, at };
}

/** Whether the project is still deleted by the very command that gave this confirmation. */
export function isInForce({ project, at }: Confirmation, projects: Project[]): boolean {
  return projects.some(({ id, deleted }) => id === project && deleted?.at === at);
}

/** Nothing that it covers is left to delete, or its project has changed since. */
export function isSpent(confirmation: Confirmation, stored: Project[], postponed: ReadonlySet<string>): boolean {
  if (isInForce(confirmation, stored)) return !confirmation.uids.some((uid) => postponed.has(uid));
  // A confirmation is stored just before its tombstone.
  return stored.some(({ id, version = 0 }) => id === confirmation.project && version > confirmation.at);
}
