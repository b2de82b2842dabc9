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

export function measurementsOf({ skipped, counts, owners, problems, durationMs }: ClusterReport): Measurements {
  if (skipped) return {};
  const failed = owners.filter(({ state }) => state === 'failed');
  const unrendered = failed.filter(({ phase }) => phase === 'render').length;
  return {
    Syncs: 1,
    Created: counts.created,
    Updated: counts.updated,
    Repaired: counts.repaired,
    Deleted: counts.deleted,
    ApplyErrors: failed.length - unrendered + problems.length,
    TemplateErrors: unrendered,
    PassDuration: durationMs,
  };
}
