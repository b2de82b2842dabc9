import { delay } from '../../base/delay.ts';

export interface RepairDuties {
  /** Gets the keys of the objects that have changed, by project. False if a whole pass is due all the same. */
  repair(changed: Map<string, string[]>): Promise<boolean>;
  askForPass(): void;
}

/** One command often changes a few objects. */
const GATHER_MS = 10;
/** Repairs with no such lull between them are one burst. */
const LULL_MS = 1000;

/** Repairs projects as their objects change, one batch at a time, until a whole pass would be quicker. */
export class RepairQueue {
  /** Resolves when the batch under way has ended. */
  idle: Promise<void> = Promise.resolve();
  readonly #duties: RepairDuties;
  readonly #limits: { restMs: number; mostInBurst: number };
  readonly #over: AbortSignal;
  /** When each project of the present burst was last repaired. */
  readonly #burst = new Map<string, number>();
  #due = new Map<string, string[]>();
  #endedAt = 0;

  constructor(duties: RepairDuties, limits: { restMs: number; mostInBurst: number }, over: AbortSignal) {
    this.#duties = duties;
    this.#limits = limits;
    this.#over = over;
  }

  async add(project: string, ...keys: string[]): Promise<void> {
    const restMs = (this.#burst.get(project) ?? 0) + this.#limits.restMs - Date.now();
    if (restMs > 0) await delay(restMs, this.#over);
    const isFirst = this.#due.size === 0;
    this.#due.set(project, [...(this.#due.get(project) ?? []), ...keys]);
    if (!isFirst) return;
    await delay(GATHER_MS, this.#over);
    this.idle = this.idle.then(() => this.#repairDue());
  }

  async #repairDue(): Promise<void> {
    if (this.#over.aborted) return;
    const due = this.#due;
    this.#due = new Map();
    if (Date.now() - this.#endedAt > LULL_MS) this.#burst.clear();
    const isFew = new Set([...this.#burst.keys(), ...due.keys()]).size <= this.#limits.mostInBurst;
    // Whatever has gone wrong, the pass will meet it too, and report it.
    if (!isFew || !(await this.#duties.repair(due).catch(() => false))) this.#duties.askForPass();
    this.#endedAt = Date.now();
    for (const project of due.keys()) this.#burst.set(project, this.#endedAt);
  }
}
