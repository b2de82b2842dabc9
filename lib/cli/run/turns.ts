import type { ClusterReport } from '../../fleet/reconcile.ts';
import { wavesOf } from '../../fleet/rollout/waves.ts';
import type { Workspace } from '../../workspace/load.ts';

type Standing = 'changing' | 'failed' | 'done';

/** Keeps independent loops in the order of the rollout. A stack's release does that; embedded state has none. */
export class Turns {
  readonly #standings = new Map<string, Standing>();
  #revision?: string;

  /** Lets the cluster have the workspace's revision, or says why not yet. */
  admit(cluster: string, { config, digest }: Pick<Workspace, 'config' | 'digest'>): string | undefined {
    if (digest !== this.#revision) this.#standings.clear();
    this.#revision = digest;
    if (config.rollout.length === 0 || this.#standings.has(cluster) || config.clusters[cluster]?.paused) return;
    for (const { clusters, atOnce } of wavesOf(config)) {
      const open = clusters.filter((each) => !config.clusters[each]?.paused && this.#standings.get(each) !== 'done');
      const failed = open.find((each) => this.#standings.get(each) === 'failed');
      if (failed) return `${failed} has failed`;
      const isOwnWave = clusters.includes(cluster);
      const ahead = isOwnWave ? open.filter((each) => this.#standings.has(each)) : open;
      if (ahead.length >= (isOwnWave ? atOnce : 1)) return `${ahead[0]} is not ready yet`;
      if (isOwnWave) break;
    }
    this.#standings.set(cluster, 'changing');
    return undefined;
  }

  /** True if this may change another cluster's turn. */
  record({
    cluster,
    revision,
    obstacle,
    skipped,
  }: Pick<ClusterReport, 'cluster' | 'revision' | 'obstacle' | 'skipped'>): boolean {
    const before = this.#standings.get(cluster);
    if (skipped || revision !== this.#revision || before === 'done') return false;
    const standing = !obstacle ? 'done' : obstacle.state === 'failed' ? 'failed' : 'changing';
    this.#standings.set(cluster, standing);
    return standing !== before;
  }
}
