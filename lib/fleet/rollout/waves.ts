import type { Config } from '../../workspace/schema.ts';
import { matches, parseSelector } from '../../workspace/selector.ts';

export interface Wave {
  clusters: string[];
  atOnce: number;
  /** How long a cluster may take to become ready, if the workspace says. */
  timeoutMs?: number;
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
