import type { ObjectRef, TypeRef } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import { typesAmong } from './catalog.ts';
import type { Snapshot } from './snapshot.ts';

/** Completes the snapshot, once it is known which kinds are wanted. A partial pass looks only at the objects in doubt. */
export async function observe(
  { ledger, partial }: Context,
  snapshot: Snapshot,
  wanted: TypeRef[],
  inDoubt: ObjectRef[],
): Promise<void> {
  if (!partial) {
    await snapshot.cover([...wanted, ...typesAmong(ledger.summaries.flatMap(({ objects }) => objects))]);
    const recorded = new Set(ledger.summaries.map(({ owner }) => owner));
    // Objects of ours that no whole pass has recorded: the ledger was lost, and with it the kinds that we once applied.
    const isLost =
      !ledger.has('surveyed') && snapshot.objects.values().some(({ mark }) => mark && !recorded.has(mark.owner));
    if (isLost) await snapshot.sweep();
  }
  await Promise.all(inDoubt.map((object) => snapshot.lookUp(object)));
}
