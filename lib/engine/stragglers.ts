import { LRUCache } from 'lru-cache';
import type { KubeClient } from '../kube/client.ts';
import { MOST_IN_FLIGHT } from '../kube/throttle.ts';

/** How a task went, if that is known within a second. Otherwise `late` tells, once it ends. */
export type Answer<Result> = { result: Result; late?: undefined } | { late: Promise<Result> };

interface Outcome {
  problem?: unknown;
  /** Without a record, it has been left as it is. */
  drift?: unknown;
  record?: unknown;
}

interface Straggler {
  input: string;
  /** While it is under way. */
  late?: Promise<unknown>;
  /** How it ended the last time. */
  outcome?: unknown;
}

const PATIENCE_MS = 1000;
const MOST_REMEMBERED = 10_000;

/**
 * Tasks that the server is slow to answer, as behind a webhook that hangs for one tenant. Nobody else waits for them.
 * Where passes follow each other, one of these outlives its pass, and a later pass tells how it ended.
 */
export class Stragglers {
  /** Whether a pass may end while a task is under way. */
  readonly outlivesPass: boolean;
  readonly #tasks = new LRUCache<string, Straggler>({ max: MOST_REMEMBERED });
  #running = 0;

  constructor(outlivesPass: boolean) {
    this.outlivesPass = outlivesPass;
  }

  /**
   * `input` tells whether the outcome that is remembered under `key` was that of the same task. A success is handed to the
   * task, once. Anything else is the answer while the task is tried again.
   */
  async race<Result extends Outcome>(
    client: KubeClient,
    [key, input]: [key: string, input: string],
    task: (earlier?: Result) => Promise<Result>,
  ): Promise<Answer<Result>> {
    const known = this.#tasks.get(key);
    const earlier = known?.input === input ? (known.outcome as Result | undefined) : undefined;
    const failure = earlier && fallsShort(earlier) ? earlier : undefined;
    if (known?.late) return failure ? { result: failure } : { late: known.late as Promise<Result> };
    // When so many are slow, it is the server that is, and more requests would not help.
    const isFull = (): boolean => this.#running >= MOST_IN_FLIGHT;
    if (failure && isFull()) return { result: failure };
    this.#tasks.delete(key);
    const running = task(failure ? undefined : earlier);
    // If it is known to be slow, not even a second is spent on it.
    const result = failure ? undefined : await within(PATIENCE_MS, running);
    if (result || isFull()) return { result: result ?? (await running) };

    const straggler: Straggler = { input, late: running, outcome: failure };
    this.#tasks.set(key, straggler);
    this.#running++;
    const slot = client.spareSlot();
    const ended = (outcome?: Result): void => {
      this.#running--;
      slot[Symbol.dispose]();
      if (outcome && this.outlivesPass) Object.assign(straggler, { late: undefined, outcome });
      else this.#tasks.delete(key);
    };
    running.then(ended, () => ended());
    return failure ? { result: failure } : { late: running };
  }
}

function fallsShort({ problem, drift, record }: Outcome): boolean {
  return Boolean(problem || (drift && !record));
}

/** Nothing if it takes longer, though it then goes on. */
export function within<Result>(ms: number, running: Promise<Result>): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), ms);
    running.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
