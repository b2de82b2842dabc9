import { setTimeout as sleep, setImmediate as yieldToIo } from 'node:timers/promises';
import { within } from '../../engine/stragglers.ts';

/** A provision that takes longer is waiting for a cluster, and not for the processor. */
const LONGEST_PRIORITY_MS = 100;
const REPLY_MS = 5;

/** All work shares one thread, and a whole pass over a large cluster would keep a provision from it for a second. */
export class Priority {
  readonly #urgent = new Set<Promise<void>>();
  #passesGoOnUntil = 0;

  grant(provision: Promise<unknown>): void {
    const urgent: Promise<void> = within(LONGEST_PRIORITY_MS, provision)
      .then(() => sleep(REPLY_MS))
      .then(() => void this.#urgent.delete(urgent));
    this.#urgent.add(urgent);
  }

  /** For a pass. However many provisions come, it keeps at least half of the time. */
  async giveWay(): Promise<void> {
    // The first may end this turn of the event loop with no socket polled.
    await yieldToIo().then(() => yieldToIo());
    const began = Date.now();
    if (this.#urgent.size === 0 || began < this.#passesGoOnUntil) return;
    await Promise.all(this.#urgent);
    this.#passesGoOnUntil = Date.now() + (Date.now() - began);
  }
}
