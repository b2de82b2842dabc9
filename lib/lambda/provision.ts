import { provisionProject } from '../fleet/reconcile.ts';
import type { ProvisionRequest } from '../fleet/requests.ts';
import { logReport } from '../fleet/telemetry/log.ts';
import { measurementsOf } from '../fleet/telemetry/metrics.ts';
import type { Invocation } from './invocation.ts';

/** What fails here is left to the next pass, which comes sooner than SQS would deliver the message again. */
export async function serveProvision(
  { fleet, signal, about }: Invocation,
  { cluster, project, since }: ProvisionRequest,
): Promise<void> {
  const { log, measure } = about({ cluster, project });
  const report = await provisionProject(fleet, cluster, project, signal);
  logReport(log, report);
  const { Syncs, PassDuration, ...measurements } = measurementsOf(report);
  const { ending, owners, changes } = report;
  const becameReady = ending === 'complete' && changes.length > 0 && owners.every(({ state }) => state === 'ready');
  measure({ ...measurements, ...(becameReady && { EventToReady: Math.max(0, Date.now() - since) }) });
}
