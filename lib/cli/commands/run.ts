import { randomUUID } from 'node:crypto';
import type { ApiHost } from '../../fleet/api/api.ts';
import { Fleet } from '../../fleet/fleet.ts';
import { refreshProjects } from '../../fleet/projects/sources.ts';
import type { Scope } from '../../fleet/scope.ts';
import { observerOf } from '../../fleet/telemetry/observer.ts';
import { Prometheus } from '../../fleet/telemetry/prometheus.ts';
import { clustersOf } from '../../workspace/placement.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openFleet } from '../open-fleet.ts';
import type { Address } from '../run/address.ts';
import { Runner } from '../run/runner.ts';
import { serve } from '../run/server.ts';
import { checkScope, requireClusters } from '../scope.ts';
import { stopSignal } from '../stop-signal.ts';

/** Every cluster keeps its connection, also those that are added later. */
const WARM_CLUSTERS = 10_000;

type RunCall = Call & Scope & { interval: number; listen: Address; apiTokenFile?: string };

export async function run(call: RunCall): Promise<ExitStatus> {
  const signal = stopSignal();
  await using fleet = await openFleet(call, { warmClusters: WARM_CLUSTERS });
  const workspace = await fleet.services.workspaces.newest();
  requireClusters(workspace);
  if (call.project !== undefined) await refreshProjects(fleet, workspace);
  await checkScope(fleet, workspace, call);

  const prometheus = new Prometheus();
  const observer = observerOf(
    (line) => process.stderr.write(line),
    (measurements, { cluster }) => prometheus.record(measurements, cluster),
    { run: randomUUID() },
  );
  // The services stay the first fleet's to close.
  await using fastFleet = new Fleet({ ...fleet.services, [Symbol.asyncDispose]: undefined }, WARM_CLUSTERS, fleet);
  const intervalMs = call.interval * 1000;
  const runner = new Runner({ fleet, fastFleet, observer, prometheus, scope: call, intervalMs });
  const provision: ApiHost['provision'] = async (project, { config }) => ({
    ended: runner.provision(project.id, project.archived ? [] : clustersOf(project, config), signal),
  });
  const api =
    call.apiTokenFile === undefined
      ? undefined
      : (await import('../run/api.ts')).apiListener(
          { fleet, observer, intervalMs, signal, provision },
          call.apiTokenFile,
        );
  await using server = await serve(runner, call.listen, api);
  observer.log('INFO', `listening on ${server.url}`, { url: server.url });
  await runner.run(signal);
  observer.log('INFO', 'stopped');
  return EXIT.done;
}
