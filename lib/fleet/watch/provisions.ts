import { delay } from '../../base/delay.ts';
import type { ClusterReport } from '../reconcile.ts';

export interface Provision {
  project: string;
  report: ClusterReport;
  /** Whether it began under the present watch. If not, neither that nor the last pass may have seen its objects drift. */
  wasWatched: boolean;
}

/** It must not throw. */
type Listener = (provision: Provision) => Promise<void>;

/** The fast path's work on one cluster. Its watch must hear of that, or would take it for drift. */
export class Provisions {
  /** By project. Each ends once the watch has heard of it, if there is one. */
  readonly #underWay = new Map<string, Promise<void>>();
  /** By project, the last that ended while nothing watched. */
  readonly #unheard = new Map<string, ClusterReport>();
  #watch?: { listener: Listener; hearing: Set<Promise<void>> };

  track(project: string, running: Promise<ClusterReport>): void {
    const watch = this.#watch;
    const heard: Promise<void> = Promise.all([running, this.#underWay.get(project)]).then(async ([report]) => {
      await this.#tell({ project, report, wasWatched: watch === this.#watch });
      if (this.#underWay.get(project) === heard) this.#underWay.delete(project);
    });
    this.#underWay.set(project, heard);
  }

  underWay(project: string): Promise<void> | undefined {
    return this.#underWay.get(project);
  }

  /** Call as a whole pass begins, since it covers all that have ended. */
  forgetEnded(): void {
    this.#unheard.clear();
  }

  /** Tells of each that has ended since the last pass began, or ends before the signal aborts. */
  async follow(listener: Listener, signal: AbortSignal): Promise<void> {
    for (const [project, report] of this.#unheard) this.track(project, Promise.resolve(report));
    this.#unheard.clear();
    const hearing = new Set<Promise<void>>();
    this.#watch = { listener, hearing };
    await delay(Number.POSITIVE_INFINITY, signal);
    this.#watch = undefined;
    // The listener uses the ledger, which the next pass is about to.
    await Promise.all(hearing);
  }

  async #tell(provision: Provision): Promise<void> {
    if (!this.#watch) return void this.#unheard.set(provision.project, provision.report);
    const { listener, hearing } = this.#watch;
    const heard = listener(provision);
    hearing.add(heard);
    await heard;
    hearing.delete(heard);
  }
}
