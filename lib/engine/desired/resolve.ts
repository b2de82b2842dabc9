import { isDeepStrictEqual } from 'node:util';
import { describe, keyOf, type LiveObject } from '../../kube/manifest.ts';
import { type AppliedObject, familyOf, type ResourceSummary } from '../../state/summary.ts';
import type { Pass } from '../context.ts';
import type { Sighting } from '../live/snapshot.ts';
import { isMarkedBy, type Mark, markOf } from '../object/marks.ts';
import { collisionWith, describeConflict } from '../ownership.ts';
import { halt } from '../work.ts';
import type { Wish } from './objects.ts';

/** One object that should exist, with the wish that decides its content. */
export interface Target {
  wish: Wish;
  /** All the wishes that agree with it, itself included. */
  wishes: Wish[];
  /** The owners that want it otherwise. */
  dissenters?: string[];
  /** An owner that has the object as it is, and that this pass cannot ask. New content is then a conflict. */
  objector?: string;
  recorded?: AppliedObject;
  sighting?: Sighting;
  /** The whole object, if it was fetched along with others of its kind. */
  live?: LiveObject;
}

/** For each object's key, who has it on record. */
export type Records = Map<string, { owner: string; isLive: boolean; object: AppliedObject }[]>;

export function recordsOf(summaries: ResourceSummary[]): Records {
  const entries = summaries.flatMap(({ owner, state, objects }) =>
    objects.map((object) => ({ owner, isLive: state !== 'kept', object })),
  );
  return Map.groupBy(entries, ({ object }) => keyOf(object));
}

/** Turns wishes into targets. Owners that lose a namespace or an object to another are told so. */
export async function targetsOf(pass: Pass, wishes: Wish[], records: Records): Promise<Target[]> {
  const claims = Map.groupBy(
    wishes.filter(({ claim }) => claim && claim.use !== 'literal'),
    ({ key }) => key,
  );
  await Promise.all([...claims.values()].map((claimants) => settleNamespace(pass, claimants, records)));

  const standing = wishes.filter(({ work }) => !work.halted);
  return [...Map.groupBy(standing, ({ key }) => key)].flatMap(([key, rivals]) => {
    const sighting = pass.survey.sightings.get(key);
    const entries = (records.get(key) ?? []).map(({ object }) => object);
    const [recorded] = prefer(
      entries,
      ({ resourceVersion }) => resourceVersion === sighting?.resourceVersion,
      ({ wanted }) => rivals.some(({ digest }) => digest === wanted),
    );
    const settled = settleObject(rivals, recorded, sighting?.mark);
    if (!settled) return [];
    const { wish, wishes, dissenters } = settled;
    const objector = recorded?.wanted === wish.digest ? undefined : objectorTo(pass, wish, records);
    return [{ wish, wishes, dissenters, objector, recorded, sighting }];
  });
}

/** The incumbent keeps a namespace. Newcomers are stopped before any wish of theirs can compete with its own. */
async function settleNamespace(pass: Pass, claimants: Wish[], records: Records): Promise<void> {
  const [first] = claimants;
  if (!first) return;
  const exclusive = claimants.find(({ claim }) => claim?.use === 'exclusive');
  const contested = exclusive && new Set(claimants.map(({ work }) => familyOf(work.owner.id))).size > 1;
  let mark = pass.survey.sightings.get(first.key)?.mark;
  if (!mark && contested) {
    // It may only have lost its label.
    const live = await pass.client.get(await pass.catalog.resourceOf(first.manifest), first.manifest);
    mark = live && markOf(live);
  }
  const unmarked = exclusive && (records.get(first.key)?.[0]?.owner ?? exclusive.work.owner.id);
  const incumbent = mark && isMarkedBy(mark, pass.identity) ? mark : unmarked && { owner: unmarked, exclusive: true };
  for (const { claim, work, manifest } of claimants) {
    const collision = incumbent && claim && collisionWith(incumbent, work.owner.id, claim);
    if (collision) halt(work, { state: 'failed', message: `${describe(manifest)}: ${collision}` });
  }
}

/** What is applied already wins, then the owner that the object names, so that an object never flips between owners. */
function settleObject(
  all: Wish[],
  recorded?: AppliedObject,
  mark?: Mark,
): Pick<Target, 'wish' | 'wishes' | 'dissenters'> | undefined {
  if (all.length === 1 && all[0]) return { wish: all[0], wishes: all };
  // Someone who only needs a namespace to exist has no stake in whose it is.
  const stakeholders = all.filter(({ implicit, claim }) => !(implicit && claim?.use === 'literal'));
  const rivals = stakeholders.length > 0 ? stakeholders : all;
  const contenders = prefer(
    rivals,
    ({ implicit }) => !implicit,
    ({ step }) => step.mode !== 'report',
    ({ work }) => !work.owner.neverAdopts || work.owner.id === mark?.owner,
    ({ digest }) => digest === recorded?.wanted,
    ({ work }) => work.owner.id === mark?.owner,
  );
  const [wish] = contenders;
  if (!wish) return undefined;
  const agrees = (other: Wish): boolean =>
    other.implicit || other.digest === wish.digest || isDeepStrictEqual(other.manifest, wish.manifest);
  const dissent = rivals.filter((other) => !agrees(other));
  for (const { work, origin, step } of dissent) {
    const winner = { owner: wish.work.owner.id, origin: wish.origin };
    const message = describeConflict(wish.manifest, { owner: work.owner.id, origin }, winner);
    work.problems.push({ state: 'failed', message, step });
  }
  return { wish, wishes: rivals.filter(agrees), dissenters: dissent.map(({ work }) => work.owner.id) };
}

/**
 * A partial pass can ask no other project. A whole one lets owners that agreed move on without one that cannot render,
 * but lets no newcomer or loser of a conflict make use of that.
 */
function objectorTo(pass: Pass, { key, work }: Wish, records: Records): string | undefined {
  const owners = (records.get(key) ?? []).filter(({ isLive }) => isLive).map(({ owner }) => owner);
  if (pass.partial) return owners.find((owner) => familyOf(owner) !== familyOf(work.owner.id));
  const hasAgreed = owners.includes(work.owner.id) && work.summary?.state !== 'failed';
  return hasAgreed ? undefined : owners.find((owner) => pass.progressOf(owner) === 'unrendered');
}

/** Narrows the items by each test in turn, unless none passes it. */
function prefer<T>(items: T[], ...tests: ((item: T) => boolean)[]): T[] {
  return tests.reduce((left, test) => (left.length > 1 && left.some(test) ? left.filter(test) : left), items);
}
