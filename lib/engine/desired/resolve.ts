import { isDeepStrictEqual } from 'node:util';
import { groupSparsely } from '../../base/lists.ts';
import { describe, keyOf, namespaceOf } from '../../kube/manifest.ts';
import { type AppliedObject, familyOf, type ResourceSummary } from '../../state/summary.ts';
import type { Context } from '../context.ts';
import type { LiveMetadata } from '../live/snapshot.ts';
import { isMarkedBy, type Mark } from '../object/marks.ts';
import { haltedBy, type Problem } from '../result.ts';
import { assignNamespaces } from './namespaces.ts';
import type { OwnerRun } from './owners.ts';
import type { DesiredObject } from './render.ts';

/** One object that should exist, with the desired object that decides its content. */
export interface ResolvedObject {
  desired: DesiredObject;
  /** All that agree with it, itself included. */
  agreeing: DesiredObject[];
  /** The owners that want it otherwise. */
  dissenters?: string[];
  /** An owner that has the object as it is, and that this pass cannot ask. New content is then a conflict. */
  objector?: string;
  recorded?: AppliedObject;
  listed?: LiveMetadata;
}

export interface Resolved {
  objects: ResolvedObject[];
  /** Of the owners that lose a namespace or an object to another. */
  problems: Problem[];
}

/** For each object's key, who has it on record. */
export type Records = Map<string, Entry[]>;

interface Entry {
  owner: string;
  isLive: boolean;
  object: AppliedObject;
}

/** Gives each namespace to one project, and each object that several owners want one content. */
export function resolve(
  { identity, partial }: Pick<Context, 'identity' | 'partial'>,
  runs: OwnerRun[],
  records: Records,
  live: ReadonlyMap<string, LiveMetadata>,
): Resolved {
  const ourMarkOn = (key: string): Mark | undefined => {
    const mark = live.get(key)?.mark;
    return mark && isMarkedBy(mark, identity) ? mark : undefined;
  };
  const recordedBy = (key: string): string[] => (records.get(key) ?? []).map(({ owner }) => owner);
  const { problems, refused } = assignNamespaces(runs, ourMarkOn, recordedBy);
  const halted = haltedBy(problems);
  const unrendered = new Set(runs.flatMap(({ owner, rendering }) => (rendering ? [] : [owner.id])));
  const standing = runs.flatMap(({ owner, objects }) => (halted.has(owner.id) ? [] : objects));

  const objects: ResolvedObject[] = [];
  for (const [key, rivals] of groupSparsely(
    refused.size > 0 ? standing.filter((each) => !refused.has(each)) : standing,
    ({ key }) => key,
  )) {
    const listed = live.get(key);
    const entries = records.get(key) ?? [];
    const recorded = recordAmong(entries, rivals, listed);
    const { desired, agreeing, dissent } = contentAmong(rivals, recorded, listed?.mark);
    for (const loser of dissent ?? []) problems.push(conflictOf(loser, desired));
    const objector =
      recorded?.wanted === desired.digest ? undefined : objectorTo(desired, entries, partial ? undefined : unrendered);
    objects.push({
      desired,
      agreeing,
      dissenters: dissent?.map(({ run }) => run.owner.id),
      objector,
      recorded,
      listed,
    });
  }
  return { objects, problems };
}

/** A partial pass loads the other projects' records only if it may change an object that they have too. */
export async function recordsFor({ partial, ledger }: Context, runs: OwnerRun[]): Promise<Records> {
  if (partial && !runs.some(mayChangeShared)) {
    return recordsOf(runs.flatMap(({ summary }) => summary ?? []));
  }
  if (partial) await ledger.load();
  return recordsOf(ledger.summaries);
}

export function recordsOf(summaries: ResourceSummary[]): Records {
  const entries = summaries.flatMap(({ owner, state, objects }) =>
    objects.map((object) => ({ owner, isLive: state !== 'kept', object })),
  );
  return groupSparsely(entries, ({ object }) => keyOf(object));
}

/** Of several owners' records, the one that is most up to date. */
function recordAmong(entries: Entry[], rivals: DesiredObject[], listed?: LiveMetadata): AppliedObject | undefined {
  if (entries.length <= 1) return entries[0]?.object;
  return prefer(
    entries.map(({ object }) => object),
    ({ resourceVersion }) => resourceVersion === listed?.resourceVersion,
    ({ wanted }) => rivals.some(({ digest }) => digest === wanted),
  )[0];
}

/** What is applied already wins, then the owner that the object names, so that an object never flips between owners. */
function contentAmong(
  all: DesiredObject[],
  recorded?: AppliedObject,
  mark?: Mark,
): Pick<ResolvedObject, 'desired' | 'agreeing'> & { dissent?: DesiredObject[] } {
  const first = all[0] as DesiredObject;
  if (all.length === 1) return { desired: first, agreeing: all };
  // Someone who only needs a namespace to exist has no stake in whose it is.
  const rivals = prefer(all, ({ implicit, claim }) => !(implicit && claim?.use === 'literal'));
  const [desired = first] = prefer(
    rivals,
    ({ implicit }) => !implicit,
    ({ step }) => step.mode !== 'report',
    ({ run }) => !run.owner.controller || run.owner.id === mark?.owner,
    ({ digest }) => digest === recorded?.wanted,
    ({ run }) => run.owner.id === mark?.owner,
  );
  const agrees = (other: DesiredObject): boolean =>
    other.implicit || other.digest === desired.digest || isDeepStrictEqual(other.manifest, desired.manifest);
  return { desired, agreeing: rivals.filter(agrees), dissent: rivals.filter((other) => !agrees(other)) };
}

function conflictOf(loser: DesiredObject, winner: DesiredObject): Problem {
  const names = [loser, winner].map(({ run, origin }) => `${run.owner.id} (${origin})`);
  const message = `${describe(winner.manifest)}: conflict: ${names.join(' and ')} render it differently`;
  return { owner: loser.run.owner.id, state: 'failed', message, step: loser.step, object: loser.manifest };
}

/**
 * A partial pass can ask no other project. A whole one lets owners that agreed move on without one that cannot render,
 * but lets no newcomer or loser of a conflict make use of that.
 */
function objectorTo({ run }: DesiredObject, entries: Entry[], unrendered: Set<string> | undefined): string | undefined {
  if (unrendered?.size === 0) return undefined;
  const owners = entries.filter(({ isLive }) => isLive).map(({ owner }) => owner);
  if (!unrendered) return owners.find((owner) => familyOf(owner) !== familyOf(run.owner.id));
  const hasAgreed = owners.includes(run.owner.id) && run.summary?.state !== 'failed';
  return hasAgreed ? undefined : owners.find((owner) => unrendered.has(owner));
}

/** Whether it wants other content than it has applied, in a place where other projects have objects too. */
function mayChangeShared({ objects, rendering, summary }: OwnerRun): boolean {
  const applied = new Map(summary?.objects.map((object) => [keyOf(object), object.wanted]));
  const isOwn = (namespace?: string): boolean | undefined =>
    rendering?.namespaces?.some(({ name, use }) => name === namespace && use === 'exclusive');
  return objects.some(
    ({ key, digest, manifest }) => (applied.get(key) ?? digest) !== digest && !isOwn(namespaceOf(manifest)),
  );
}

/** Narrows the items by each test in turn, unless none passes it. */
function prefer<T>(items: T[], ...tests: ((item: T) => boolean)[]): T[] {
  return tests.reduce((left, test) => (left.length > 1 && left.some(test) ? left.filter(test) : left), items);
}
