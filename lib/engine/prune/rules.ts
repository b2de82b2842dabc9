import { isNamespace, type ObjectRef } from '../../kube/manifest.ts';
import type { Origin } from '../../state/summary.ts';
import { ANNOTATIONS } from '../object/annotations.ts';
import { isProtected } from '../object/kinds.ts';

/** Where an owner that has, or had, an object stands at the end of a pass. */
export type Standing =
  /**
   * Rendered, or known to be gone. `leaves`: it wants the object to stay all the same. `isUnfinished`: what follows the
   * object, or uses it, is not in place yet.
   */
  | { is: 'done'; leaves: boolean; isUnfinished: boolean; request?: { namespaces: boolean } }
  /** Not rendered, without its namespace, or out of scope. */
  | { is: 'unsure'; owner: string }
  /** Absent or archived. */
  | { is: 'kept'; owner: string };

/** An object of ours that no rendered owner wants. */
export interface Candidate {
  object: ObjectRef;
  origin: Origin;
  profile: string;
  keep: boolean;
  /** Every owner that has it on record, that its mark names, or that could want it. */
  parties: Standing[];
}

export type Verdict =
  | { action: 'delete' | 'release'; requested: boolean }
  | { action: 'orphan'; reason: string }
  /** No owner has let go of it, so there is nothing to tell. */
  | { action: 'none' };

const MASS_DELETE = { objects: 10, share: 0.5 };

/** Deleting needs positive evidence: we created the object, and every party is known not to want it. */
export function verdictOn({ object, origin, profile, keep, parties }: Candidate): Verdict {
  const done = parties.filter((party) => party.is === 'done');
  const doubter = parties.find((party) => party.is !== 'done');
  if (done.length === 0) return { action: 'none' };
  if (doubter) return { action: 'orphan', reason: `${doubter.owner} may still want it` };
  if (done.some(({ leaves }) => leaves)) return { action: 'orphan', reason: `profile ${profile} leaves its objects` };
  if (keep) return { action: 'orphan', reason: `it is annotated ${ANNOTATIONS.keep}` };
  if (done.some(({ isUnfinished }) => isUnfinished))
    return { action: 'orphan', reason: "it goes once its owner's other objects are applied and ready" };
  const requested = done.every(({ request }) => request);
  if (origin === 'adopted') return { action: 'release', requested };
  if (!isProtected(object) || (isNamespace(object) && done.every(({ request }) => request?.namespaces))) {
    return { action: 'delete', requested };
  }
  const advice =
    requested && isNamespace(object) ? 'delete the project again with --delete-namespaces' : 'delete it yourself';
  return { action: 'orphan', reason: `a ${object.kind} is never pruned; ${advice}` };
}

/** Once held, a deletion stays held: the same pass may have created enough objects to bring it under the share. */
export function isMassDelete(deletions: number, prunable: number, wasHeld: boolean): boolean {
  return deletions > MASS_DELETE.objects && (wasHeld || deletions > prunable * MASS_DELETE.share);
}
