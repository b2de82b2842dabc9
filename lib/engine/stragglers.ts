import { LRUCache } from 'lru-cache';
import type { KubeClient } from '../kube/client.ts';
import { MOST_IN_FLIGHT } from '../kube/throttle.ts';

/** How a task went, if that is known within a second. Otherwise `late` tells, once it ends. */
export type Answer<Result> = { result: Result; late?: undefined } | { late: Promise<Result> };

interface Straggler {
  input: string;
  /** While it is under way. */
  late?: Promise<unknown>;
  /** How it ended the last time, if that was in a failure. */
  failure?: unknown;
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

  /** `input` tells whether a failure that is remembered under `key` was that of the same task. */
  async race<Result extends { problem?: unknown }>(
    client: KubeClient,
    [key, input]: [key: string, input: string],
    task: () => Promise<Result>,
  ): Promise<Answer<Result>> {
    const known = this.#tasks.get(key);
    const failure = known?.input === input ? (known.failure as Result | undefined) : undefined;
    if (known?.late) return failure ? { result: failure } : { late: known.late as Promise<Result> };
    // When so many are slow, it is the server that is, and more requests would not help.
    const isFull = (): boolean => this.#running >= MOST_IN_FLIGHT;
    if (failure && isFull()) return { result: failure };
    const running = task();
    // If it is known to be slow, not even a second is spent on it.
    const result = failure ? undefined : await within(PATIENCE_MS, running);
    if (result || isFull()) return { result: result ?? (await running) };

    const straggler: Straggler = { input, late: running, failure };
    this.#tasks.set(key, straggler);
    this.#running++;
    const slot = client.spareSlot();
    const ended = (outcome?: Result): void => {
      this.#running--;
      slot[Symbol.dispose]();
      if (outcome?.problem && this.outlivesPass) Object.assign(straggler, { late: undefined, failure: outcome });
      else this.#tasks.delete(key);
    };
    running.then(ended, () => ended());
    return failure ? { result: failure } : { late: running };
  }
}

/** Nothing if it takes longer, though it then goes on. */
export function within<Result>(ms: number, running: Promise<Result>): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), ms);
    running.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
