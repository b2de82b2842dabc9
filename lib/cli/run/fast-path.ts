import pLimit, { type LimitFunction } from 'p-limit';
import { delay } from '../../base/delay.ts';
import { once } from '../../base/memo.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { type ClusterReport, provisionProject } from '../../fleet/reconcile.ts';
import { type Observer, observeProvision } from '../../fleet/telemetry/observer.ts';
import { Provisions } from '../../fleet/watch/provisions.ts';
import { anyTenantOf } from '../../sources/profiles/owner-id.ts';

const PROJECTS_AT_ONCE = 16;
const LULL_MS = 500;
const LONGEST_DELAY_MS = 5000;

/** Provisions single projects on one cluster, beside its whole passes and never behind them. */
export class FastPath {
  readonly provisions = new Provisions();
  readonly #fleet: Fleet;
  readonly #cluster: string;
  readonly #observer: Observer;
  readonly #limit: LimitFunction = pLimit(PROJECTS_AT_ONCE);
  /** By project, the run that has not begun yet, and so will see any change that is stored by now. */
  readonly #queued = new Map<string, Promise<ClusterReport>>();
  /** By project, the last run. Two at once could apply an older version after a newer. */
  readonly #last = new Map<string, Promise<ClusterReport>>();
  #endedAt = 0;

  constructor(fleet: Fleet, cluster: string, observer: Observer) {
    this.#fleet = fleet;
    this.#cluster = cluster;
    this.#observer = observer;
  }

  /** `since` is when the project changed. */
  provision(project: string, since: number, signal: AbortSignal): Promise<ClusterReport> {
    return once(this.#queued, project, () => {
      const run: Promise<ClusterReport> = Promise.resolve(this.#last.get(project)).then(() =>
        this.#limit(async () => {
          this.#queued.delete(project);
          const report = await provisionProject(this.#fleet, this.#cluster, project, signal);
          if (this.#last.get(project) === run) this.#last.delete(project);
          this.#endedAt = Date.now();
          observeProvision(this.#observer.about({ project }), report, since);
          return report;
        }),
      );
      this.#last.set(project, run);
      this.provisions.track(project, run);
      return run;
    });
  }

  /** True also if the ledger cannot be read. */
  mayHaveTenantOf(project: string): Promise<boolean> {
    const [ledger, family] = [this.#fleet.newLedger(this.#cluster), anyTenantOf(project)];
    return ledger.load([family]).then(
      () => ledger.summariesOfFamily(family).length > 0,
      () => true,
    );
  }

  /** A whole pass shares the processor with requests, so it lets a burst of them go first, for a while. */
  async lull(signal: AbortSignal): Promise<void> {
    const latest = Date.now() + LONGEST_DELAY_MS;
    const isBusy = (): boolean => this.#last.size > 0 || Date.now() - this.#endedAt < LULL_MS;
    while (isBusy() && Date.now() < latest && (await delay(LULL_MS / 5, signal)));
  }

  async ended(): Promise<void> {
    await Promise.all(this.#last.values());
  }
}
