import type { ClusterStatus } from '../../state/cluster-status.ts';
import { type Publication, type Release, revisionOn } from '../../state/release.ts';
import type { Config } from '../../workspace/schema.ts';
import { wavesOf } from './waves.ts';

const PUBLICATIONS_KEPT = 50;
const DEFAULT_TIMEOUT_MS = 10 * 60_000;

/** A new revision starts with every cluster where it was. `advanced` then lets the first ones in. */
export function published(before: Release | undefined, revision: string, config: Config, now: number): Release {
  if (before?.current.revision === revision) return before;
  const stays = (cluster: string): [string, string] => [cluster, before ? revisionOn(before, cluster) : ''];
  return {
    current: { revision, at: now },
    earlier: before ? [before.current, ...before.earlier].slice(0, PUBLICATIONS_KEPT) : [],
    behind: Object.fromEntries(Object.keys(config.clusters).map(stays)),
    changing: {},
  };
}

/** Going back is urgent, and to a revision that has run before, so it reaches every cluster at once. */
export function rolledBack(before: Release, target: Publication, now: number): Release {
  const withdrawn = (each: Publication): Publication =>
    each.revision === before.current.revision ? { ...each, verdict: 'withdrawn' } : each;
  return {
    current: { revision: target.revision, at: now, verdict: target.verdict === 'good' ? 'good' : undefined },
    earlier: [before.current, ...before.earlier].map(withdrawn).slice(0, PUBLICATIONS_KEPT),
    behind: {},
    changing: {},
  };
}

/** The last revision that was healthy everywhere or, if none ever was, the last that nobody rolled back from. */
export function lastGood({ current, earlier }: Release): Publication | undefined {
  const others = earlier.filter(({ revision, verdict }) => revision !== current.revision && verdict !== 'withdrawn');
  return others.find(({ verdict }) => verdict === 'good') ?? others[0];
}

/** Lets in the clusters whose turn it is. A wave that fails stops the rollout, until it is healthy after all. */
export function advanced(release: Release, config: Config, statuses: ClusterStatus[], now: number): Release {
  const { revision } = release.current;
  const statusOf = new Map(statuses.map((status) => [status.cluster, status]));
  const isDone = (cluster: string): boolean =>
    config.clusters[cluster]?.paused || statusOf.get(cluster)?.proven === revision;
  const behind = new Map(Object.entries(release.behind));
  const changing = new Map(Object.entries(release.changing).filter(([cluster]) => !isDone(cluster)));
  let stopped: string | undefined;

  for (const { clusters, atOnce, timeoutMs = DEFAULT_TIMEOUT_MS } of wavesOf(config)) {
    const inFlight = (): string[] => clusters.filter((cluster) => changing.has(cluster));
    const causes = inFlight().map((cluster) => {
      const status = statusOf.get(cluster);
      const obstacle = status?.revision === revision ? status.obstacle : undefined;
      if (obstacle?.state === 'failed') return `${cluster} failed: ${obstacle.message}`;
      const isLate = now - (changing.get(cluster) ?? now) > timeoutMs;
      return isLate ? `${cluster} did not become ready in time: ${obstacle?.message ?? 'no pass has run'}` : undefined;
    });
    stopped = causes.find(Boolean);
    let room = stopped ? 0 : atOnce - causes.length;
    for (const cluster of clusters.filter((each) => behind.has(each))) {
      if (room <= 0) break;
      behind.delete(cluster);
      if (isDone(cluster)) continue;
      changing.set(cluster, now);
      room--;
    }
    if (inFlight().length > 0) break;
  }

  const isGood = Object.keys(config.clusters).every(isDone) && behind.size === 0;
  return {
    ...release,
    current: isGood ? { ...release.current, verdict: 'good' } : release.current,
    behind: Object.fromEntries(behind),
    changing: Object.fromEntries(changing),
    stopped,
  };
}
