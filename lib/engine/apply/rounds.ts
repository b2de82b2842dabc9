import { type LiveObject, namespaceOf } from '../../kube/manifest.ts';
import { type Context, inParallel } from '../context.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { batchesInOrder } from './order.ts';

/** How to apply one object. */
export interface Turns {
  /** In the apply order. */
  placeOf(resolved: ResolvedObject): number;
  /** By key, those of the objects that can be read ahead. */
  prefetch(batch: ResolvedObject[]): Promise<Map<string, LiveObject>>;
  /** Returns early, with what is still to come, if the server is slow about it. */
  perform(resolved: ResolvedObject, object?: LiveObject): Promise<{ late?: Promise<void> } | undefined>;
  /** Leaves it to a later pass. */
  postpone(resolved: ResolvedObject): void;
}

/** Applies the objects batch by batch. What must wait for a straggler gets a later round, so that nobody else waits. */
export async function inRounds(context: Context, objects: ResolvedObject[], turns: Turns): Promise<void> {
  for (let due = objects, isFirst = true; due.length > 0; isFirst = false)
    due = await round(context, due, turns, isFirst);
}

/** Returns the objects for the next round. After the first, only owners that had to wait are left. */
async function round(
  context: Context,
  due: ResolvedObject[],
  turns: Turns,
  isFirst: boolean,
): Promise<ResolvedObject[]> {
  const { outlivesPass } = context.stragglers;
  /** The place of each owner's last straggler, or of its first object that had to wait. */
  const stalledAt = new Map<OwnerRun, number>();
  const unguarded = new Set<string | undefined>();
  const deferred: ResolvedObject[] = [];
  const late: Promise<void>[] = [];

  const mustWait = ({ desired, agreeing, listed }: ResolvedObject, place: number): boolean => {
    if (stalledAt.size === 0) return false;
    const waitsFor = (at?: number): boolean => {
      // Or one tenant's objects could take up all requests.
      if (at === place) return isFirst;
      // Order matters most to what is new, and a repair must not be put off pass after pass.
      return at !== undefined && !(outlivesPass && listed);
    };
    return (
      unguarded.has(desired.manifest.metadata.namespace ?? '') ||
      agreeing.every(({ run }) => waitsFor(stalledAt.get(run)))
    );
  };
  const stall = ({ desired }: ResolvedObject, place: number, since = place): void => {
    stalledAt.set(desired.run, since);
    // If the pass will not wait, the guardrail counts as lacking, which withholds no more than it must.
    if (place < 0 && !outlivesPass) unguarded.add(namespaceOf(desired.manifest));
  };

  for (const batch of batchesInOrder(due, turns.placeOf)) {
    const fetched = await turns.prefetch(batch);
    await inParallel(context, batch, async (resolved) => {
      const [place, object] = [turns.placeOf(resolved), fetched.get(resolved.desired.key)];
      fetched.delete(resolved.desired.key);
      if (!mustWait(resolved, place)) {
        const straggler = await turns.perform(resolved, object);
        if (straggler) stall(resolved, place);
        if (straggler?.late) late.push(straggler.late);
      } else if (outlivesPass) {
        turns.postpone(resolved);
      } else {
        stall(resolved, place, stalledAt.get(resolved.desired.run));
        deferred.push(resolved);
      }
    });
  }
  await Promise.all(late);
  return deferred;
}
