import type { ObjectRef } from '../kube/manifest.ts';
import type { Counts, Orphan } from '../state/cluster-status.ts';
import type { Drift, OwnerState } from '../state/summary.ts';
import type { FieldChange } from './object/content.ts';
import type { Listed } from './source.ts';

export type { Counts, Orphan };

/** Something that a pass did to one object or, in a dry run, would do. */
export interface Change {
  /** `released`: an adopted object lost our marks. `edited`: a write to an object that is not ours. */
  action: 'created' | 'updated' | 'repaired' | 'deleted' | 'released' | 'drifted' | 'edited';
  object: ObjectRef;
  owner: string;
  /** Only in a dry run. The values of secrets are masked. */
  fields?: FieldChange[];
  /**
   * - `adopted`: it will stay when no longer wanted.
   * - `taken over`: Flyte made it, and now it counts as ours.
   * - `held`: part of a mass delete that is not confirmed.
   */
  note?: 'adopted' | 'taken over' | 'recreated' | 'held';
}

export interface OwnerResult {
  id: string;
  state: OwnerState;
  message?: string;
  /** Where a failure arose. */
  phase?: 'render' | 'apply';
  /** Whether the state is another than before this pass. */
  transitioned: boolean;
  /** Drift that no earlier pass has told of. */
  drifts: Drift[];
}

export interface PassResult {
  counts: Counts;
  changes: Change[];
  owners: OwnerResult[];
  /** How many owners were in scope, even if the pass failed before it came to them. */
  ownerCount: number;
  orphans: Orphan[];
  /** What went wrong that is no single owner's. */
  problems: string[];
  /** `stopped`: by the signal, and another pass will go on from here. `failed`: the cluster could not be used. */
  ending: 'complete' | 'stopped' | 'failed';
  /** The lists of our own objects. */
  listed: Listed[];
  /** The lists that the sources read. */
  inputs: Listed[];
}

export function countsOf(changes: Change[], unchanged: number): Counts {
  const count = (...actions: Change['action'][]): number =>
    changes.filter(({ action }) => actions.includes(action)).length;
  return {
    created: count('created'),
    updated: count('updated', 'released'),
    repaired: count('repaired'),
    deleted: count('deleted'),
    unchanged,
    drifted: count('drifted'),
  };
}
