import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import * as z from 'zod';
import { namespaceOf } from '../../kube/manifest.ts';
import { mismatch } from '../../sources/profiles/match.ts';
import { anyTenantOf, KEPT, tenantId, tenantOf } from '../../sources/profiles/owner-id.ts';
import type { ClusterStatus } from '../../state/cluster-status.ts';
import { isDown } from '../../state/cluster-status.ts';
import { type Pause, pauseOn } from '../../state/pauses.ts';
import type { ResourceSummary } from '../../state/summary.ts';
import type { Workspace } from '../../workspace/load.ts';
import { domainsOn } from '../../workspace/placement.ts';
import { checked, type Project } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';
import { staleAfter } from '../telemetry/metrics.ts';
import { namespaceFor } from './namespaces.ts';
import { mergeProjects } from './projects.ts';

/** The worst first. A project has the worst state of its tenants. */
const STATES = ['failed', 'waiting', 'unknown', 'drifted', 'paused', 'ready'] as const;

const CLUSTERS_READ_AT_ONCE = 16;

const tenantSchema = z.object({
  cluster: z.string(),
  domain: z.string(),
  namespace: z.string().optional(),
  state: z.enum([...STATES, 'kept']),
  cause: z.string().optional(),
});

/** How a project is doing. */
export const projectStatusSchema = z.object({
  state: z.enum([...STATES, 'archived']).describe('Only "waiting" changes soon without anyone doing anything.'),
  cause: z.string().optional().describe('Why it is not ready.'),
  tenants: z.array(tenantSchema),
});

export type ProjectStatus = z.output<typeof projectStatusSchema>;
export type TenantStatus = z.output<typeof tenantSchema>;

type Condition = Pick<TenantStatus, 'state' | 'cause'>;

/** What is known of one tenant. */
export interface TenantFacts {
  /** The project's. One from Git has none. */
  version?: number;
  summary?: ResourceSummary;
  /** Of the cluster's last whole pass. */
  status?: ClusterStatus;
  /** The revision that the cluster is on, if a rollout has reached it with the project as it is now. */
  revision?: string;
  /** Why nothing is written to it, if so. */
  pause?: string;
  /** When what was seen before is too old to vouch for. */
  staleBefore: number;
}

/** Reads only what is on record of this one project. `intervalMs` is the time between passes. */
export async function statusOfProject(
  fleet: Fleet,
  workspace: Workspace,
  project: Project,
  intervalMs = fleet.services.tickMs,
): Promise<ProjectStatus> {
  const shared = { pauses: await fleet.pauses.list(), staleBefore: Date.now() - staleAfter(intervalMs) };
  const clusters = Object.keys(workspace.config.clusters);
  const lists = await pLimit(CLUSTERS_READ_AT_ONCE).map(clusters, (each) =>
    tenantsOn(fleet, workspace, each, project, shared),
  );
  const tenants = lists.flat();
  if (project.archived) return { state: 'archived', tenants };
  const [worst] = STATES.flatMap((state) => tenants.find((tenant) => tenant.state === state) ?? []);
  if (!worst || worst.state === 'kept') {
    const isPlaced = clusters.some((cluster) => domainsOn(project, workspace.config, cluster).length > 0);
    const cause = isPlaced ? 'no profile selects it; check its labels' : 'it is placed on no cluster';
    return { state: 'failed', cause, tenants };
  }
  const { state, cluster, domain, cause } = worst;
  return { state, cause: cause && `cluster ${cluster}, domain ${domain}: ${cause}`, tenants };
}

/** `ready` only if a pass has seen this very version of the project in place, and nothing casts doubt on it since. */
export function conditionOf({ version, summary, status, revision, pause, staleBefore }: TenantFacts): Condition {
  // A project from Git has no version, and a pass that was cut short may not have come to it.
  const isOnRevision = status && status.revision === revision && (status.completedAt === status.at || isDown(status));
  const isCurrent = version === undefined ? isOnRevision : (summary?.version ?? 0) >= version;
  const recorded = isCurrent && summary?.state !== 'kept' ? summary : undefined;
  const outage =
    status && isDown(status) && status.at > (version ?? 0) ? `the cluster is down: ${status.problems[0]}` : undefined;
  if (recorded?.state === 'failed') return { state: 'failed', cause: recorded.message };
  if (recorded?.state === 'ready' && !recorded.awaitsPruning) {
    if (outage) return { state: 'unknown', cause: outage };
    const seenAt = Math.max(version ?? 0, recorded.since, status?.completedAt ?? 0);
    return seenAt < staleBefore ? { state: 'unknown', cause: 'no pass has seen it lately' } : { state: 'ready' };
  }
  if (pause) return { state: 'paused', cause: pause };
  if (outage) return { state: 'failed', cause: outage };
  if (!revision) return { state: 'waiting', cause: 'the rollout has not reached this cluster' };
  if (recorded?.state === 'drifted')
    return { state: 'drifted', cause: 'objects differ from their templates, and are only reported' };
  const cause =
    isCurrent && summary?.awaitsPruning ? 'what it no longer wants goes with the next pass' : 'not applied yet';
  return { state: 'waiting', cause: recorded?.message ?? cause };
}

async function tenantsOn(
  fleet: Fleet,
  newest: Workspace,
  cluster: string,
  given: Project,
  { pauses, staleBefore }: { pauses: Pause[]; staleBefore: number },
): Promise<TenantStatus[]> {
  const [ledger, family] = [fleet.newLedger(cluster), anyTenantOf(given.id)];
  const isPlaced = domainsOn(given, newest.config, cluster).length > 0;
  const [own, status] = await Promise.all([
    isPlaced ? fleet.services.workspaces.on(cluster) : undefined,
    isPlaced ? fleet.statuses.get(cluster) : undefined,
    ledger.load([family]),
  ]);
  const reached = own?.config.clusters[cluster] ? own : undefined;
  const workspace = reached ?? newest;
  const { config, profiles } = workspace;
  const project = checked(given, config);
  // A project in Git travels in the revision.
  const hasProject = given.version !== undefined || isDeepStrictEqual(mergeProjects(workspace, [], given.id), [given]);
  const revision = hasProject ? reached?.digest : undefined;
  const domains = domainsOn(project, config, cluster);
  const summaries = ledger.summariesOfFamily(family);
  const kept = summaries.flatMap(({ owner, objects, state, message, version = 0 }): TenantStatus[] => {
    const tenant = tenantOf(owner);
    if (!tenant || domains.includes(tenant.domain) || objects.length === 0) return [];
    const [namespace] = objects.flatMap((object) => namespaceOf(object) ?? []);
    const place = { cluster, domain: tenant.domain, namespace };
    // It fails if it cannot be rid of access that is no longer wanted.
    const hasFailed = state === 'failed' && version >= (project.version ?? 0) && !project.archived;
    return [hasFailed ? { ...place, state, cause: message } : { ...place, state: 'kept', cause: KEPT.unplaced }];
  });
  const placed = domains.flatMap((domain): TenantStatus[] => {
    const subject = { config, cluster, tenant: { project, domain } };
    const [summary] = ledger.summariesOf([tenantId({ project: project.id, domain })]);
    const { namespace, problem = project.problem } = namespaceFor(subject, workspace);
    const tenant = { cluster, domain, namespace };
    const isSelected = profiles.some((profile) => profile.per === 'tenant' && !mismatch(profile, subject));
    // One that has just lost its last profile still counts, until a pass has taken away what it had.
    const isLeft = !isSelected && (!summary || (summary.state === 'kept' && !summary.awaitsPruning));
    if (project.archived || (isLeft && !project.problem)) return summary ? [{ ...tenant, state: 'kept' }] : [];
    if (problem) return [{ ...tenant, state: 'failed', cause: problem }];
    const paused = pauseOn(pauses, { project: project.id, domain, cluster });
    const pause = newest.config.clusters[cluster]?.paused
      ? 'the cluster is paused'
      : paused && `paused until ${new Date(paused.until).toISOString()}: ${paused.reason}`;
    const facts = { version: project.version, summary, status, revision, pause, staleBefore };
    return [{ ...tenant, ...conditionOf(facts) }];
  });
  return [...placed, ...kept];
}
