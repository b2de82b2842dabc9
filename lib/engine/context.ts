import type { Digest } from '../base/digest.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ObjectRef } from '../kube/manifest.ts';
import type { Redactor } from '../kube/redactor.ts';
import type { Ledger } from '../state/ledger.ts';
import type { ResourceSummary } from '../state/summary.ts';
import type { Identity } from './object/marks.ts';
import type { Owner } from './source.ts';
import type { Stragglers } from './stragglers.ts';

/** What every phase of a pass is given. No phase changes it. */
export interface Context {
  identity: Identity;
  /** The workspace's name for it. */
  cluster: string;
  client: KubeClient;
  ledger: Ledger;
  digest: Digest;
  redactor: Redactor;
  /** The sources list only a few owners. Such a pass reads just their objects, and never prunes. */
  partial?: boolean;
  /** Makes a partial pass a repair. It says whether no other owners have the object of that key. */
  mayRepair?(key: string): boolean;
  /** Other owners are rendered, to know what they want, and left alone. */
  inScope?(ownerId: string): boolean;
  /** Whether the owner's input is still the one that is stored, by a fresh read. */
  isNewest?(owner: Owner): Promise<boolean>;
  /** Whether a summary is of input that was stored after this pass had read its own. */
  isOfNewerInput?(summary: ResourceSummary): Promise<boolean>;
  /** Ask just before each write: does a pause keep this object as it is? The `owners` want the write. */
  pauseOn?(object: ObjectRef, owners: string[]): Promise<Paused | undefined>;
  /** Which objects and kinds to ask about afresh. A plan and a partial pass take no turn. */
  verify?: 'all' | { turn: number; passesPerDay?: number };
  stragglers: Stragglers;
  /** Lets more urgent work of this process go first. Await it between long stretches of work. */
  giveWay?(): Promise<void>;
  /** Epoch milliseconds. */
  now: number;
  /** Once it aborts, the pass starts nothing more, and saves its place. */
  signal: AbortSignal;
  /** Ends the pass early, when nothing more can succeed. */
  abort(cause: unknown): undefined;
}

export interface Paused {
  /** For the owners, which are then waiting. It names the object. */
  message: string;
  /** Whether all of them are paused themselves, so that nothing else of theirs is written either. */
  isOwn: boolean;
}

/** Runs the task on as many items at once as the cluster takes. None is started early, so a stopped pass ends soon. */
export async function inParallel<T>(context: Context, items: T[], task: (item: T) => Promise<void>): Promise<void> {
  let running = 0;
  let wake = (): void => {};
  const oneEnds = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });
  const ended = (): void => {
    running--;
    wake();
  };
  for (const item of items) {
    while (running >= context.client.concurrency) await oneEnds();
    if (context.signal.aborted) break;
    running++;
    task(item).catch(context.abort).finally(ended);
  }
  while (running > 0) await oneEnds();
}
