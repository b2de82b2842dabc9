import { randomUUID } from 'node:crypto';
import { refreshProjects } from '../../fleet/projects/sources.ts';
import type { Scope } from '../../fleet/scope.ts';
import { observerOf } from '../../fleet/telemetry/observer.ts';
import { Prometheus } from '../../fleet/telemetry/prometheus.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { checkScope, clustersIn, openFleet, stopSignal } from '../open-fleet.ts';
import type { Address } from '../run/address.ts';
import { Runner } from '../run/runner.ts';
import { serve } from '../run/server.ts';

/** Every cluster keeps its connection, also those that are added later. */
const WARM_CLUSTERS = 10_000;

export async function run(call: Call & Scope & { interval: number; listen: Address }): Promise<ExitStatus> {
  const signal = stopSignal();
  await using fleet = await openFleet(call, { warmClusters: WARM_CLUSTERS });
  const workspace = await fleet.services.workspaces.newest();
  clustersIn(workspace);
  if (call.project !== undefined) await refreshProjects(fleet, workspace);
  await checkScope(fleet, workspace, call);

  const prometheus = new Prometheus();
  const observer = observerOf(
    (line) => process.stderr.write(line),
    (measurements, { cluster }) => prometheus.record(measurements, cluster),
    { run: randomUUID() },
  );
  const runner = new Runner({ fleet, observer, prometheus, scope: call, intervalMs: call.interval * 1000 });
  await using server = await serve(runner, call.listen);
  observer.log('INFO', `listening on ${server.url}`, { url: server.url });
  await runner.run(signal);
  observer.log('INFO', 'stopped');
  return EXIT.done;
}
