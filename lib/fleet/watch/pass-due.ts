import { objectOf } from '../../engine/result.ts';
import { describe, groupKindOf, keyOf } from '../../kube/manifest.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';
import type { AppliedObject, ResourceSummary } from '../../state/summary.ts';
import type { ClusterReport } from '../reconcile.ts';
import type { Provision } from './provisions.ts';

interface Provisioned extends Pick<Provision, 'project' | 'report'> {
  /** Of all the project's tenants, as they are stored now. */
  summaries: ResourceSummary[];
  /** Whether no other owners have the object of that key. */
  isOwn(key: string): boolean;
}

/** Why a whole pass must follow a provision, if one must. `last` is the one before it. */
export function whyPassIsDue(provisioned: Provisioned, last: ClusterReport): string | undefined {
  const { project, report, summaries, isOwn } = provisioned;
  const objects = summaries.flatMap((summary) => summary.objects);
  const served = new Set(report.owners.map(({ id }) => id));
  const watched = new Set(last.listed.map(({ resource }) => groupKindOf(resource)));
  if (report.revision !== last.revision) return 'there is a new revision';
  if (report.ending !== 'complete' || report.problems.length > 0) return 'it has failed';
  if (summaries.length === 0 || [...report.owners, ...summaries].some(({ state }) => state !== 'ready'))
    return 'it is not ready';
  if (summaries.some(({ owner }) => !served.has(owner))) return 'a tenant is no longer placed, and may lose access';
  if (summaries.some(({ awaitsPruning }) => awaitsPruning)) return 'it has something to prune';
  if (!objects.map(keyOf).every(isOwn)) return 'it shares an object';
  if (!objects.every((object) => watched.has(groupKindOf(object)))) return 'a kind is not watched';
  return mayHaveMended(project, objects, last) ? 'what the last pass told may no longer hold' : undefined;
}

function mayHaveMended(
  project: string,
  objects: AppliedObject[],
  { problems, orphans, owners }: ClusterReport,
): boolean {
  const isTenant = (owner: string): boolean => tenantOf(owner)?.project === project;
  const names = new Set(objects.map(describe));
  const keys = new Set(objects.map(keyOf));
  return (
    problems.length > 0 ||
    orphans.some(({ owner, object }) => isTenant(owner) || names.has(object)) ||
    owners.some(
      (owner) =>
        owner.state !== 'ready' && (isTenant(owner.id) || owner.causes.some((cause) => keys.has(objectOf(cause)))),
    )
  );
}
