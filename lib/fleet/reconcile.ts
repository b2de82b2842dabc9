import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import { countsOf, type PassResult } from '../engine/result.ts';
import type { Confirmation } from '../state/confirmations.ts';
import { Lease } from '../state/lease.ts';
import type { Ledger } from '../state/ledger.ts';
import { isDisowned } from '../state/pauses.ts';
import type { ProjectsVersion } from '../state/projects.ts';
import type { Workspace } from '../workspace/load.ts';
import type { Project } from '../workspace/project.ts';
import type { Fleet } from './fleet.ts';
import { type PassOptions, passOver } from './pass.ts';
import { storedProjects } from './projects/projects.ts';
import { alignShadowed } from './projects/shadowed.ts';
import { statusAfter, suspectsIn } from './rollout/health.ts';
import { whyHeld } from './rollout/stop.ts';
import { acquittedIn } from './rollout/trial.ts';
import { ownerFilterOf, type Scope } from './scope.ts';
import { failureEventOf, sendOutcomeEvents } from './telemetry/outcome-events.ts';

export interface ReconcileOptions
  extends Pick<PassOptions, 'allowMassDelete' | 'signal' | 'onProgress' | 'now' | 'verify' | 'giveWay'> {
  /** Whether this process will run another pass soon. */
  goesOn?: boolean;
  scope?: Scope;
  /** What the tick that asked for this pass saw. Without it, every project is read. */
  projectsVersion?: ProjectsVersion;
  /** Wait for another pass to end, rather than give way to it. Called once, if there is one. */
  onBusy?(): void;
}

export interface ClusterReport extends PassResult {
  cluster: string;
  /** Why no pass ran. `not reached`: a rollout has not yet brought any revision that has the cluster. */
  skipped?: 'paused' | 'busy' | 'not reached';
  revision?: string;
  durationMs: number;
  /** Why the cluster does not get the revision that the user gave last. */
  held?: string;
}

const LEASE_POLL_MS = 200;

/** A whole pass over one cluster, under its lease. Like the other two, it reports failures and never throws. */
export function reconcileCluster(
  fleet: Fleet,
  cluster: string,
  options: ReconcileOptions = {},
): Promise<ClusterReport> {
  return reporting(fleet, cluster, async (first, startedAt) => {
    const { lease, waited } = await leaseOf(fleet, cluster, options);
    if (!lease) return { skipped: 'busy' };
    try {
      const workspace = waited ? await workspaceFor(fleet, cluster, true) : first;
      if (typeof workspace === 'string') return { skipped: workspace };
      return await reconcileLeased(fleet, cluster, workspace, lease, options, startedAt);
    } finally {
      await lease.release();
    }
  });
}

/** What a whole pass would do. `stored` stands in for the table's projects, as when Flyte has newer ones. */
export function planCluster(
  fleet: Fleet,
  cluster: string,
  options: ReconcileOptions & { supposed?: Confirmation } = {},
  stored?: Project[],
): Promise<ClusterReport> {
  return reporting(fleet, cluster, async (workspace) => {
    const { scope, ...rest } = options;
    const setting = { ...rest, workspace, stored: stored ?? (await storedProjects(fleet)), dryRun: true };
    const rollout = await fleet.rollout.get();
    const held = rollout?.setAside === workspace.digest ? whyHeld(rollout, cluster) : undefined;
    return { ...(await passOver(fleet, cluster, { ...setting, inScope: ownerFilterOf(scope) })), held };
  });
}

/** The fast path: one project's tenants on one cluster. It takes no lease, reads nobody else's objects, and never prunes. */
export function provisionProject(
  fleet: Fleet,
  cluster: string,
  project: string,
  signal?: AbortSignal,
  repair?: Pick<PassOptions, 'mayRepair' | 'inScope'> & Pick<ReconcileOptions, 'goesOn'>,
): Promise<ClusterReport> {
  return reporting(fleet, cluster, async (workspace) => {
    const stored = await storedProjects(fleet, project);
    // With a ledger of its own, it can run beside a whole pass and beside other projects.
    const ledger = fleet.newLedger(cluster);
    const setting = { ...repair, workspace, stored, ledger, onlyProject: project, partial: true, signal };
    return announced(fleet, ledger, await passOver(fleet, cluster, setting), project);
  });
}

export function emptyReport(cluster: string, fields: Partial<ClusterReport>): ClusterReport {
  const nothing = {
    changes: [],
    owners: [],
    ownerCount: 0,
    orphans: [],
    problems: [],
    warnings: [],
    listed: [],
    inputs: [],
  };
  return { cluster, durationMs: 0, counts: countsOf([], 0), ending: 'complete', ...nothing, ...fields };
}

async function reconcileLeased(
  fleet: Fleet,
  cluster: string,
  workspace: Workspace,
  lease: Lease,
  { scope, projectsVersion, ...options }: ReconcileOptions,
  startedAt: number,
): Promise<Partial<ClusterReport>> {
  const [listed, before] = await Promise.all([fleet.projects.list(projectsVersion), fleet.statuses.get(cluster)]);
  const stored = (await alignShadowed(fleet, workspace, listed)) ? await storedProjects(fleet) : listed;
  const inScope = ownerFilterOf(scope);
  const revision = workspace.digest;
  const signal = options.signal ? AbortSignal.any([options.signal, lease.signal]) : lease.signal;
  const result = await passOver(fleet, cluster, {
    ...options,
    workspace,
    stored,
    inScope,
    epoch: lease.epoch,
    signal,
    awaitReady: workspace.config.rollout.length > 0 && before?.proven !== revision,
    lease,
  });
  if (lease.signal.aborted) return { ...result, ending: 'failed', problems: [messageOf(lease.signal.reason)] };
  const ledger = fleet.ledgerOf(cluster);
  if (fleet.services.announce && result.problems.length > 0 && !before?.problems.length)
    await ledger.addUnsent(failureEventOf(cluster, before, result.problems));
  const told = await announced(fleet, ledger, result);
  if (inScope) return { ...told, revision };
  const suspects = result.problems.length > 0 ? [] : suspectsIn(before, revision, result);
  const found = { workspace, stored, proven: before?.proven, result, suspects, signal };
  const acquitted = await acquittedIn(fleet, cluster, found);
  const ended = { cluster, epoch: lease.epoch, revision, at: Date.now(), durationMs: Date.now() - startedAt };
  const status = statusAfter(before, ended, result, acquitted);
  await fleet.statuses.put(status).catch((error) => told.problems.push(`cannot save the status: ${messageOf(error)}`));
  return { ...told, revision };
}

/** The revision that a cluster is on, or why it gets no pass. A pause cannot wait for its turn in a rollout. */
async function workspaceFor(
  fleet: Fleet,
  cluster: string,
  fresh = false,
): Promise<Workspace | 'paused' | 'not reached'> {
  const { workspaces } = fleet.services;
  const [newest, pauses] = await Promise.all([workspaces.newest(fresh), fleet.pauses.list()]);
  if (newest.config.clusters[cluster]?.paused || isDisowned(pauses, cluster)) return 'paused';
  const workspace = await workspaces.on(cluster);
  return workspace?.config.clusters[cluster] ? workspace : 'not reached';
}

export async function leaseOf(
  fleet: Fleet,
  cluster: string,
  { onBusy, signal }: ReconcileOptions,
): Promise<{ lease?: Lease; waited: boolean }> {
  const { table, host } = fleet.services;
  for (let waited = false; ; waited = true) {
    const lease = await Lease.acquire(table, cluster, { host });
    if (lease || !onBusy || signal?.aborted) return { lease, waited };
    if (!waited) onBusy();
    await sleep(LEASE_POLL_MS);
  }
}

async function announced(fleet: Fleet, ledger: Ledger, result: PassResult, project?: string): Promise<PassResult> {
  const { announce } = fleet.services;
  const problems = [...result.problems];
  // A checkpoint shows that none is unsent, and leaves the ledger with what it had loaded before.
  if (announce && !result.isByCheckpoint) {
    await sendOutcomeEvents(ledger, announce, project).catch((error) => {
      problems.push(`cannot send the outcome events, which the next pass will: ${messageOf(error)}`);
    });
  }
  return { ...result, problems };
}

async function reporting(
  fleet: Fleet,
  cluster: string,
  work: (workspace: Workspace, startedAt: number) => Promise<Partial<ClusterReport>>,
): Promise<ClusterReport> {
  const startedAt = Date.now();
  const attempt = async (): Promise<Partial<ClusterReport>> => {
    const workspace = await workspaceFor(fleet, cluster);
    if (typeof workspace === 'string') return { skipped: workspace };
    return { revision: workspace.digest, ...(await work(workspace, startedAt)) };
  };
  const fields = await attempt().catch((error) => ({ ending: 'failed' as const, problems: [messageOf(error)] }));
  return emptyReport(cluster, { ...fields, durationMs: Date.now() - startedAt });
}
