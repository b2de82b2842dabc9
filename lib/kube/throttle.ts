import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';

export const MOST_IN_FLIGHT = 64;
const FIRST_IN_FLIGHT = 32;
const FEWEST_AT_START = 8;

/** Decides how many requests one cluster gets at once: one more while it keeps up, half as many when it does not. */
export class Throttle {
  readonly #limit: LimitFunction;
  readonly #most: number;
  readonly #spacingMs: number;
  #spare = 0;
  #nextStart = 0;
  #lastCut = 0;
  #streak = 0;

  /** A `qps` of 0 sets no fixed rate. */
  constructor(qps: number) {
    this.#spacingMs = qps > 0 ? 1000 / qps : 0;
    // More than a second's worth would only queue.
    this.#most = Math.min(MOST_IN_FLIGHT, Math.ceil(qps) || MOST_IN_FLIGHT);
    this.#limit = pLimit(Math.min(FIRST_IN_FLIGHT, this.#most));
  }

  get concurrency(): number {
    return this.#limit.concurrency - this.#spare;
  }

  /** One more, for as long as a request that hangs holds one. */
  spareSlot(): Disposable {
    const add = (count: number): void => {
      this.#spare += count;
      this.#limit.concurrency += count;
    };
    add(1);
    return { [Symbol.dispose]: () => add(-1) };
  }

  /** What slowed the last pass may be over, and at one request at a time it would take long to find out. */
  recover(): void {
    this.#allow(Math.max(this.concurrency, FEWEST_AT_START));
  }

  run<T>(request: () => Promise<T>): Promise<T> {
    return this.#limit(this.#spacingMs === 0 ? request : () => this.#nextTurn().then(request));
  }

  keptUp(): void {
    if (++this.#streak < this.concurrency) return;
    this.#streak = 0;
    this.#allow(this.concurrency + 1);
  }

  /** Requests sent before the last cut say nothing about the present limit. */
  struggled(sentAt: number): void {
    this.#streak = 0;
    if (sentAt <= this.#lastCut) return;
    this.#lastCut = performance.now();
    this.#allow(Math.ceil(this.concurrency / 2));
  }

  #allow(concurrency: number): void {
    this.#limit.concurrency = Math.min(this.#most, concurrency) + this.#spare;
  }

  #nextTurn(): Promise<void> {
    const start = Math.max(performance.now(), this.#nextStart);
    this.#nextStart = start + this.#spacingMs;
    return sleep(Math.max(0, start - performance.now()));
  }
}
