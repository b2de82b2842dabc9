import { wavesOf } from '../../fleet/rollout/waves.ts';
import type { ClusterStatus } from '../../state/cluster-status.ts';
import type { Release } from '../../state/release.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Rollout } from './model.ts';

type Progress = Rollout['waves'][number][number]['progress'];

/** How far the newest revision has come, if it goes out in waves. Embedded state has no release: the statuses tell. */
export function rolloutOf(
  { config, digest }: Pick<Workspace, 'config' | 'digest'>,
  statuses: ReadonlyMap<string, ClusterStatus>,
  release?: Release,
): Rollout | undefined {
  if (config.rollout.length === 0) return undefined;
  const progressOf = (cluster: string): Progress => {
    const status = statuses.get(cluster);
    if (config.clusters[cluster]?.paused) return 'paused';
    if (release ? Object.hasOwn(release.behind, cluster) : status?.revision !== digest) return 'queued';
    if (status?.proven === digest) return 'done';
    return status?.revision === digest && status.obstacle?.state === 'failed' ? 'failed' : 'changing';
  };
  const waves = wavesOf(config).map(({ clusters }) =>
    clusters.map((cluster) => ({ cluster, progress: progressOf(cluster) })),
  );
  const active = waves.flat().filter(({ progress }) => progress !== 'paused');
  const failed = active.find(({ progress }) => progress === 'failed')?.cluster;
  return {
    done: active.filter(({ progress }) => progress === 'done').length,
    total: active.length,
    stopped: release ? release.stopped : failed && `${failed} failed: ${statuses.get(failed)?.obstacle?.message}`,
    waves,
  };
}

/** The cluster that a queued one has to wait for, if any. */
export function awaitedBy(queued: string, { waves }: Rollout): string | undefined {
  const own = waves.findIndex((wave) =>
    wave.some(({ cluster, progress }) => cluster === queued && progress === 'queued'),
  );
  const ahead = waves.slice(0, own + 1).flat();
  return ahead.find(({ progress }) => progress === 'failed' || progress === 'changing')?.cluster;
}
