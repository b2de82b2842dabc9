import type { ClusterStatus } from '../../state/cluster-status.ts';
import type { Rollout } from '../../state/rollout.ts';
import type { Config } from '../../workspace/schema.ts';
import { matches, parseSelector } from '../../workspace/selector.ts';

export interface Wave {
  clusters: string[];
  atOnce: number;
  /** How long a cluster may take to become ready, if the workspace says. */
  timeoutMs?: number;
}

export type Progress = 'done' | 'changing' | 'failed' | 'queued' | 'paused';

export interface RolloutProgress {
  done: number;
  total: number;
  stopped?: string;
  waves: { cluster: string; progress: Progress }[][];
}

/** Each cluster is in the first wave that selects it. Those that none selects are the last wave. */
export function wavesOf({ clusters, rollout }: Config): Wave[] {
  const selectors = rollout.map((wave) => parseSelector(wave.clusters));
  const byWave = Map.groupBy(Object.entries(clusters), ([, { labels }]) =>
    selectors.findIndex((selector) => matches(selector, labels)),
  );
  const namesIn = (index: number): string[] => (byWave.get(index) ?? []).map(([name]) => name);
  const listed = rollout.map(({ atOnce = Number.POSITIVE_INFINITY, timeout }, index) => ({
    clusters: namesIn(index),
    atOnce,
    timeoutMs: timeout && timeout * 1000,
  }));
  return [...listed, { clusters: namesIn(-1), atOnce: Number.POSITIVE_INFINITY }].filter(
    (wave) => wave.clusters.length > 0,
  );
}

/** How far the current revision has come in each wave. */
export function progressOf(rollout: Rollout, config: Config, statuses: ClusterStatus[]): RolloutProgress {
  const { current, behind, stopped } = rollout;
  const statusOf = new Map(statuses.map((status) => [status.cluster, status]));
  const progressOn = (cluster: string): Progress => {
    const { proven, revision, obstacle } = statusOf.get(cluster) ?? {};
    if (config.clusters[cluster]?.paused) return 'paused';
    if (Object.hasOwn(behind, cluster)) return 'queued';
    if (proven === current.revision) return 'done';
    return revision === current.revision && obstacle?.state === 'failed' ? 'failed' : 'changing';
  };
  const waves = wavesOf(config).map((wave) =>
    wave.clusters.map((cluster) => ({ cluster, progress: progressOn(cluster) })),
  );
  const active = waves.flat().filter(({ progress }) => progress !== 'paused');
  return { done: active.filter(({ progress }) => progress === 'done').length, total: active.length, stopped, waves };
}
