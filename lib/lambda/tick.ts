import { once } from 'node:events';
import { messageOf } from '../base/errors.ts';
import { refreshProjects } from '../fleet/projects/sources.ts';
import { activeClusters, MOST_PROVISIONED, passRequests, provisionRequests } from '../fleet/requests.ts';
import { advanceRollout } from '../fleet/rollout/rollout.ts';
import { staleAfter } from '../fleet/staleness.ts';
import type { Release } from '../state/release.ts';
import type { Workspace } from '../workspace/load.ts';
import type { Invocation } from './invocation.ts';

/** Queues a pass for every cluster. Neither Flyte nor a rollout can keep it from that. `time` names the tick. */
export async function tick(invocation: Invocation, time: string): Promise<void> {
  const { fleet, queues, log, measure } = invocation;
  const seen = await fleet.releases.get();
  if (!seen) {
    log('INFO', 'nothing is published yet');
    return measure({ StaleClusters: 0 });
  }
  const goOn = (error: unknown): void => {
    log('ERROR', messageOf(error));
    measure({ ApplyErrors: 1 });
  };
  await refreshFromFlyte(invocation, seen, await fleet.services.revisions.get(seen.current.revision)).catch(goOn);
  await advanceRollout(fleet).catch(goOn);

  const release = (await fleet.releases.get()) ?? seen;
  const { revision } = release.current;
  const clusters = activeClusters(release, (await fleet.services.revisions.get(revision)).config);
  await queues.requestPasses(passRequests(release, clusters), time);

  const stale = await staleAmong(clusters, release, invocation);
  measure({ StaleClusters: stale.length });
  if (stale.length > 0) log('WARN', 'clusters with no complete pass lately', { clusters: stale });
  if (release.stopped) log('WARN', `the rollout has stopped: ${release.stopped}`, { revision });
  log('INFO', 'passes queued', { revision, clusters: clusters.length });
}

async function refreshFromFlyte(
  { fleet, queues, signal }: Invocation,
  release: Release,
  workspace: Workspace,
): Promise<void> {
  const tooLate = once(signal, 'abort').then(() => ({ changed: [], problems: ['Flyte did not answer in time'] }));
  const { changed, problems } = await Promise.race([refreshProjects(fleet, workspace), tooLate]);
  if (changed.length <= MOST_PROVISIONED) {
    const clusters = activeClusters(release, workspace.config);
    await queues.requestProvisions(changed.flatMap((project) => provisionRequests(project, clusters, Date.now())));
  }
  if (problems.length > 0) throw new Error(problems.join('\n'));
}

async function staleAmong(clusters: string[], release: Release, { fleet }: Invocation): Promise<string[]> {
  const statuses = new Map((await fleet.statuses.list()).map((status) => [status.cluster, status]));
  const limit = Date.now() - staleAfter(fleet.services.tickMs);
  return clusters.filter((cluster) => {
    const status = statuses.get(cluster);
    // One that has never had a complete pass is given as long from when it first could have.
    return (status?.completedAt ?? status?.problemsSince ?? release.changing[cluster] ?? release.current.at) < limit;
  });
}
