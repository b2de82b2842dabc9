import { recordProjectEvent } from '../fleet/projects/events.ts';
import { activeClusters, provisionRequests } from '../fleet/requests.ts';
import type { Invocation } from './invocation.ts';

/** Stores the project, and queues it for every cluster. What this throws, Lambda takes to the dead letters. */
export async function takeProjectEvent({ fleet, queues, log }: Invocation, event: unknown): Promise<void> {
  const release = await fleet.releases.get();
  const workspace = release && (await fleet.services.revisions.get(release.current.revision));
  const { project, time, outcome } = await recordProjectEvent(fleet.projects, workspace?.config, event);
  // A duplicate is provisioned too: the first delivery may have died just here.
  const clusters = workspace && outcome === 'stored' ? activeClusters(release, workspace.config) : [];
  await queues.requestProvisions(provisionRequests(project, clusters, time));
  log('INFO', `project ${outcome}`, { project, clusters: clusters.length });
}
