import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Change } from '../engine/result.ts';
import { countsOf } from '../engine/result.ts';
import type { Fleet } from './fleet.ts';
import { type ClusterReport, emptyReport, type ReconcileOptions, reconcileCluster } from './reconcile.ts';
import { advanceRollout } from './rollout/rollout.ts';
import { wavesOf } from './rollout/waves.ts';

export interface SyncOptions extends Omit<ReconcileOptions, 'onProgress' | 'onBusy'> {
  /** How long to go on with a cluster whose owners are waiting. Default: its wave's `timeout`, or not at all. */
  waitMs?: number;
  onProgress?(cluster: string, done: number, total: number): void;
  onBusy?(cluster: string): void;
}

export const CLUSTERS_AT_ONCE = 12;
const WAIT_POLL_MS = 1000;
const STOPS = { failed: 'is failed', waiting: 'is waiting; sync again, or give it time with --wait SECONDS' };

/** One pass over each cluster, side by side, in the order of the rollout. */
export async function syncFleet(fleet: Fleet, options: SyncOptions = {}): Promise<ClusterReport[]> {
  const { workspaces, revisions } = fleet.services;
  const { config, digest } = await workspaces.newest();
  const reports: ClusterReport[] = [];
  let stop: string | undefined;
  for (const wave of wavesOf(config)) {
    const clusters = wave.clusters.filter((name) => name === (options.scope?.cluster ?? name));
    const passes = pLimit(Math.min(wave.atOnce, CLUSTERS_AT_ONCE)).map(clusters, async (cluster) => {
      // A pass may read the folder anew, and a revision that the first waves have not had must go no further.
      if (config.rollout.length > 0 && !revisions && (await workspaces.newest()).digest !== digest) {
        stop ??= 'the workspace changed during this sync; sync again';
      }
      const report = await syncInTurn(fleet, cluster, stop, { ...options, waitMs: options.waitMs ?? wave.timeoutMs });
      if (report.obstacle && config.rollout.length > 0) stop ??= `${cluster} ${STOPS[report.obstacle.state]}`;
      return report;
    });
    reports.push(...(await passes));
  }
  return reports;
}

/**
 * A cluster's pass, unless the rollout has stopped short of it. A stack keeps such a cluster on its own revision.
 * Embedded state keeps no revisions, so there it is left alone.
 */
export async function syncInTurn(
  fleet: Fleet,
  cluster: string,
  stop: string | undefined,
  options: SyncOptions,
): Promise<ClusterReport> {
  if (fleet.services.revisions) {
    // If this fails, the cluster stays on the revision that it has.
    await advanceRollout(fleet).catch(() => {});
  } else if (stop) {
    const [{ digest, config }, status] = await Promise.all([
      fleet.services.workspaces.newest(),
      fleet.statuses.get(cluster),
    ]);
    if (status?.revision !== digest && !config.clusters[cluster]?.paused) {
      return emptyReport(cluster, {
        skipped: 'not reached',
        problems: [`the rollout stopped before this cluster: ${stop}`],
      });
    }
  }
  return syncUntilReady(fleet, cluster, options);
}

async function syncUntilReady(
  fleet: Fleet,
  cluster: string,
  { waitMs = 0, onProgress, onBusy, ...options }: SyncOptions,
): Promise<ClusterReport> {
  const deadline = Date.now() + waitMs;
  let earlier: Change[] = [];
  for (;;) {
    const report = await reconcileCluster(fleet, cluster, {
      ...options,
      onProgress: (done, total) => onProgress?.(cluster, done, total),
      onBusy: () => onBusy?.(cluster),
    });
    const changes = [...earlier, ...report.changes];
    const isWaiting = report.owners.some(({ state }) => state === 'waiting');
    if (!isWaiting || Date.now() >= deadline || options.signal?.aborted) {
      return { ...report, changes, counts: countsOf(changes, Math.max(0, report.counts.unchanged - earlier.length)) };
    }
    earlier = changes.filter(({ action }) => action !== 'drifted');
    await sleep(WAIT_POLL_MS);
  }
}
