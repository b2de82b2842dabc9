import { InputError } from '../../base/errors.ts';
import { type Release, revisionOn } from '../../state/release.ts';
import type { Workspace } from '../../workspace/load.ts';
import { localReferences } from '../../workspace/references.ts';
import type { Fleet } from '../fleet.ts';
import type { Revisions, Services } from '../services.ts';
import { NothingPublishedError } from './published.ts';
import { advanced, lastGood, published, rolledBack } from './rules.ts';

type StackFleet = Fleet<Services & { revisions: Revisions }>;

/** Makes the workspace the one that the functions use. Returns the clusters that are due a pass. */
export async function publish(fleet: StackFleet, workspace: Workspace): Promise<{ release: Release; due: string[] }> {
  checkPublishable(workspace);
  const { config, digest } = workspace;
  await fleet.services.revisions.put(workspace);
  // The revision that this one replaces may have become good since anyone last looked.
  await advanceRollout(fleet);
  const statuses = await fleet.statuses.list();
  const now = Date.now();
  const release = await fleet.releases.change((before) =>
    advanced(published(before, digest, config, now), config, statuses, now),
  );
  if (!release) throw new NothingPublishedError();
  return { release, due: dueClusters(release, workspace) };
}

/** Goes back to the last good revision, or to the one whose id starts with `revision`. */
export async function rollBack(fleet: StackFleet, revision?: string): Promise<{ release: Release; due: string[] }> {
  const release = await fleet.releases.change((before) => {
    if (!before) throw new NothingPublishedError();
    const named = before.earlier.filter((each) => revision && each.revision.startsWith(revision));
    if (new Set(named.map((each) => each.revision)).size > 1)
      throw new InputError(`several revisions start with ${revision}`);
    const target = revision === undefined ? lastGood(before) : named[0];
    if (!target) throw new InputError(`there is no earlier revision ${revision ?? 'to go back to'}`);
    return rolledBack(before, target, Date.now());
  });
  if (!release) throw new NothingPublishedError();
  return { release, due: dueClusters(release, await fleet.services.revisions.get(release.current.revision)) };
}

/** Moves a rollout on if it can, and returns the clusters that it has just reached. Cheap when none is under way. */
export async function advanceRollout(fleet: Fleet): Promise<string[]> {
  const seen = await fleet.releases.get();
  const isSettled = seen?.current.verdict === 'good' && Object.keys(seen.behind).length === 0;
  if (!seen || isSettled || !fleet.services.revisions) return [];
  const [{ config }, statuses] = await Promise.all([
    fleet.services.revisions.get(seen.current.revision),
    fleet.statuses.list(),
  ]);
  let reached: string[] = [];
  await fleet.releases.change((release) => {
    reached = [];
    if (release?.current.revision !== seen.current.revision) return undefined;
    const next = advanced(release, config, statuses, Date.now());
    reached = Object.keys(release.behind).filter((cluster) => !Object.hasOwn(next.behind, cluster));
    return JSON.stringify(next) === JSON.stringify(release) ? undefined : next;
  });
  return reached;
}

/** What exists only on this machine cannot go into a revision. */
export function checkPublishable({ config }: Workspace): void {
  const references = localReferences(config).map(({ place, env, file }) => {
    const what = env === undefined ? `the file ${file}` : `the environment variable ${env}`;
    const how = place.endsWith('.kubeconfig') ? 'with "kubestamp cluster add"' : 'in Secrets Manager';
    return `${place}: the deployed functions cannot read ${what}; store it ${how} and use { secret: NAME }`;
  });
  const commands = Object.entries(config.profiles)
    .filter(([, profile]) => profile.function?.command)
    .map(([name]) => `profiles.${name}.function: the deployed functions run no command; use { lambda: ARN }`);
  const problems = [...references, ...commands];
  if (problems.length > 0) throw new InputError(problems.map((problem) => `kubestamp.yaml: ${problem}`).join('\n'));
}

function dueClusters(release: Release, { config, digest }: Workspace): string[] {
  return Object.entries(config.clusters)
    .filter(([name, { paused }]) => !paused && revisionOn(release, name) === digest)
    .map(([name]) => name);
}
