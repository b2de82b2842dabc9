import { messageOf } from '../base/errors.ts';
import type { JsonMap } from '../base/json.ts';
import { compareText } from '../base/lists.ts';
import type { Resource } from '../kube/discovery.ts';
import { type KubeError, UnreachableError } from '../kube/errors.ts';
import { describe, type Manifest, type ObjectRef } from '../kube/manifest.ts';
import type { Findings } from '../state/checkpoints.ts';
import type { Counts, Orphan } from '../state/cluster-status.ts';
import type { Pause } from '../state/pauses.ts';
import type { AppliedObject, Drift, Feature, OwnerState } from '../state/summary.ts';
import type { FieldChange } from './object/content.ts';
import { type Listed, type Step, WaitingError } from './source.ts';

export type { Counts, Orphan };

/** Something that a pass did to one object or, in a dry run, would do. */
export interface Change {
  /** `released`: an adopted object lost our marks. `edited`: a write to an object that is not ours. */
  action: 'created' | 'updated' | 'repaired' | 'deleted' | 'released' | 'drifted' | 'edited';
  object: ObjectRef;
  owner: string;
  /** Only in a dry run. The values of secrets are masked. */
  fields?: FieldChange[];
  /** Only in a dry run, and masked: what is wanted, if the object is written whole or its access changes. */
  content?: JsonMap;
  /** Likewise: what a role or binding holds now. */
  previous?: JsonMap;
  /** Only in a dry run, of a NetworkPolicy that is created: its namespace is known to have none yet. */
  isFirstPolicy?: boolean;
  /**
   * - `adopted`: it will stay when no longer wanted.
   * - `taken over`: Flyte made it, and now it counts as ours.
   * - `owned`: someone else made it, and now it counts as ours.
   * - `held`: part of a mass delete that is not confirmed.
   * - `emptied`: an adopted binding lost its subjects.
   */
  note?: 'adopted' | 'taken over' | 'owned' | 'recreated' | 'held' | 'emptied';
}

/** What stays on the cluster though its owner has left, or no longer has the profile that made it. */
export interface Kept {
  owner: string;
  reason: string;
  /** `now`: no pass has recorded it yet. `unknown`: only the marks tell of it. */
  since: 'now' | 'earlier' | 'unknown';
  objects: number;
  /** `content` is masked. */
  bindings: { object: ObjectRef; content?: JsonMap }[];
}

/** Something that is wrong with one owner. */
export interface Problem {
  owner: string;
  state: 'waiting' | 'failed';
  message: string;
  /** None if it concerns the whole owner. */
  step?: Step;
  /** The object that is not as it should be. */
  object?: ObjectRef;
  /** None of the owner's remaining objects may be written, as when its namespace is not to be had. */
  halts?: boolean;
  /** Only its status or an Event could not be written, which is no reason to back off from its objects. */
  isUnreported?: boolean;
  /** It concerns what is no longer wanted. */
  isUnpruned?: boolean;
  /** It waits for a workload that has given up. */
  isStuck?: boolean;
  cause?: unknown;
}

/** What applying has done for one owner. */
export interface OwnerProgress {
  /** By key, the objects that are as they should be. */
  records: Map<string, AppliedObject>;
  drifts: (Drift & { feature: Feature; repaired: boolean })[];
  changed: Change[];
  /** How many of its objects the pass has not come to. */
  pending: number;
}

/** Deletes the owner's unwanted object on whose account the server refuses a new one, if there is one. */
export type MakeRoom = (
  owner: string,
  resource: Resource,
  manifest: Manifest,
  refusal: KubeError,
) => Promise<Change | undefined>;

export interface OwnerResult {
  id: string;
  state: OwnerState;
  message?: string;
  /** Where a failure arose. */
  phase?: 'render' | 'apply';
  /** What is wrong, in no words: `failed render`, `waiting owner`, `failed prune`, or a state and an object's key. */
  causes: string[];
  /** Those of them that come from what the namespace holds, and not from the manifest. */
  obstructed?: string[];
  /** Whether the server has refused what a resource's author wrote. */
  isInvalid?: boolean;
  /** Whether it waits for a workload that has given up, so that more time will not help. */
  isStuck?: boolean;
  /** Whether it is paused, or waits for an object that a pause keeps as it is. */
  isPaused?: boolean;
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
  /** Only in a dry run. */
  kept?: Kept[];
  /** The pauses that were in force, each with the objects that it kept from being written. */
  pauses?: (Pause & { objects: string[] })[];
  /** What went wrong that is no single owner's. */
  problems: string[];
  /** What a user should know, though nothing has failed. */
  warnings: string[];
  /** The UIDs of unwanted objects that a later pass may yet remove. None unless this one saw every kind. */
  postponed?: ReadonlySet<string>;
  /** `stopped`: by the signal, and another pass will go on from here. `failed`: the cluster could not be used. */
  ending: 'complete' | 'stopped' | 'failed';
  /** The lists of our own objects. */
  listed: Listed[];
  /** The lists that the sources read. */
  inputs: Listed[];
  /** For a checkpoint, if one was asked for and the pass had nothing to do. */
  findings?: Findings;
  /** Whether a checkpoint showed that there was nothing to do. */
  isByCheckpoint?: boolean;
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

/** A cluster that is down is no owner's problem, so that is thrown on. */
export function problemOf(cause: unknown, subject?: string, text = messageOf(cause)): Omit<Problem, 'owner'> {
  if (cause instanceof UnreachableError) throw cause;
  return {
    state: cause instanceof WaitingError ? 'waiting' : 'failed',
    message: subject ? `${subject}: ${text}` : text,
    cause,
  };
}

export function haltedBy(problems: Problem[]): Set<string> {
  return new Set(problems.flatMap(({ owner, halts }) => (halts ? [owner] : [])));
}

/** The server's warnings, once for each cause. */
export function warningsAmong(objects: Iterable<ObjectRef & { warnings?: string[] }>): string[] {
  const all = [...objects].flatMap(
    (object) => object.warnings?.map((text) => ({ text, title: describe(object), object })) ?? [],
  );
  const causeOf = ({ text, object: { kind, metadata } }: (typeof all)[number]): string =>
    `${kind} ${text.replaceAll(metadata.namespace ?? metadata.name, '').replaceAll(`"${metadata.name}"`, '')}`;
  return [
    ...Map.groupBy(
      all.sort((a, b) => compareText(a.title, b.title)),
      causeOf,
    ).values(),
  ].flatMap(([first, ...alike]) =>
    first ? `${first.title}${alike.length > 0 ? ` and ${alike.length} more` : ''}: ${first.text}` : [],
  );
}

/** The key of the object that a cause is about, if it is about one. */
export function objectOf(cause: string): string {
  return cause.includes('/') ? cause.slice(cause.indexOf(' ') + 1) : '';
}
