import type { ClusterReport } from '../reconcile.ts';

/** Every metric, for CloudWatch and Prometheus alike. */
export const METRICS = {
  Syncs: { unit: 'Count', help: 'Passes that ran' },
  Created: { unit: 'Count', help: 'Objects created' },
  Updated: { unit: 'Count', help: 'Objects updated' },
  Repaired: { unit: 'Count', help: 'Objects repaired after drift' },
  Deleted: { unit: 'Count', help: 'Objects pruned' },
  ApplyErrors: { unit: 'Count', help: 'Owners and clusters that failed to apply' },
  TemplateErrors: { unit: 'Count', help: 'Owners that failed to render' },
  Crashes: { unit: 'Count', help: 'Errors that nothing handled' },
  StaleClusters: { unit: 'Count', gauge: true, help: 'Clusters with no complete pass lately' },
  PassDuration: { unit: 'Milliseconds', help: 'Time that a pass took' },
  EventToReady: { unit: 'Milliseconds', help: "Time from a project's event until its tenants were ready on a cluster" },
} as const;

export type MetricName = keyof typeof METRICS;

export type Measurements = Partial<Record<MetricName, number>>;

const STALE_AFTER_INTERVALS = 3;
const STALE_AFTER_AT_LEAST_MS = 15 * 60_000;

/** What a pass and the fast path count alike. */
export function measurementsOf({ counts, owners, problems }: ClusterReport): Measurements {
  const failed = owners.filter(({ state }) => state === 'failed');
  const unrendered = failed.filter(({ phase }) => phase === 'render').length;
  return {
    Created: counts.created,
    Updated: counts.updated,
    Repaired: counts.repaired,
    Deleted: counts.deleted,
    ApplyErrors: failed.length - unrendered + problems.length,
    TemplateErrors: unrendered,
  };
}

/** How long a cluster that is due a pass every `intervalMs` may go without a whole one. */
export function staleAfter(intervalMs = 0): number {
  return Math.max(STALE_AFTER_AT_LEAST_MS, STALE_AFTER_INTERVALS * intervalMs);
}

/** `checkedAt` is when a cluster had its last complete pass or, with none, when it first could have. */
export function staleAmong<T>(clusters: T[], intervalMs: number, checkedAt: (cluster: T) => number): T[] {
  return clusters.filter((cluster) => Date.now() - checkedAt(cluster) > staleAfter(intervalMs));
}
