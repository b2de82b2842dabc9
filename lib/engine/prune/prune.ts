import { batchesOf } from '../../base/lists.ts';
import { isStale } from '../../kube/errors.ts';
import { describe, isNamespace, keyOf, refOf } from '../../kube/manifest.ts';
import { type Context, inParallel } from '../context.ts';
import { dataOwnedBy } from '../live/dependents.ts';
import { type LiveMetadata, metadataOf } from '../live/snapshot.ts';
import { isBinding, isDefaultAccount, podSecurityLackedBy, rankOf } from '../object/kinds.ts';
import type { Hold } from '../object/marks.ts';
import { Secrecy } from '../object/secrecy.ts';
import { type Change, type Orphan, type Problem, problemOf } from '../result.ts';
import type { Writer } from '../write.ts';
import { Candidates, type Evidence, type PruneOptions, type Unwanted } from './candidates.ts';
import { disown } from './disown.ts';
import { type Held, heldAmong } from './hold.ts';
import { type Verdict, verdictOn } from './rules.ts';

export type { PruneOptions };

/** What is found before the pass writes anything. */
export interface Pruning {
  evidence: Evidence;
  unwanted: LiveMetadata[];
  /** The keys of recorded objects that no longer exist. */
  vanished: string[];
  /** The UIDs of recorded objects that could not be read, and so are not known to be gone. */
  unread: string[];
  held?: Held;
  hold: Hold;
}

export interface Pruned {
  changes: Change[];
  problems: Problem[];
  clusterProblems: string[];
  orphans: Orphan[];
  /** The keys of objects that no longer exist, or are no longer ours. */
  gone: Set<string>;
  postponed?: Set<string>;
}

type Judged = Unwanted & { verdict: Verdict };

const DELETES_BETWEEN_CHECKS = 500;
const ATTEMPTS = 3;

/** A hold is decided first, so that what the pass creates can be marked as provisional. */
export async function preparePruning(
  context: Context & PruneOptions,
  writer: Writer,
  evidence: Evidence,
  problems: Problem[],
): Promise<Pruning> {
  const { ledger, inScope, allowMassDelete, signal } = context;
  const { runs, records, snapshot } = evidence;
  const wanted = new Set(runs.values().flatMap(({ objects }) => objects.map(({ key }) => key)));
  const vanished: string[] = [];
  const unread: string[] = [];
  const unlisted = [...records].filter(([key]) => !wanted.has(key) && !snapshot.objects.has(key));
  await inParallel(
    context,
    unlisted.flatMap(([, entries]) => entries.slice(0, 1)),
    async ({ object }) => {
      try {
        if (snapshot.listingOf(object)?.state !== 'failed' && !(await snapshot.lookUp(object)))
          vanished.push(keyOf(object));
      } catch (error) {
        if (problemOf(error)) unread.push(object.uid);
      }
    },
  );
  const unwanted = [...snapshot.objects].flatMap(([key, object]) =>
    wanted.has(key) || object.terminating ? [] : object,
  );

  // A narrowed pass is judged as a whole one, or a mass delete could be made in slices.
  const judged = judge(new Candidates(context, evidence, problems, true), unwanted);
  const unconfirmed = (some: Judged[]): Judged[] =>
    some.filter(({ verdict }) => 'requested' in verdict && !verdict.requested);
  const mayBeHeld = !allowMassDelete && heldAmong(context, evidence, unconfirmed(judged));
  const held = mayBeHeld ? heldAmong(context, evidence, unconfirmed(await sparingData(context, judged))) : undefined;
  // A pass that is narrowed, or unsure of some objects, has not seen all that was held.
  const isSure =
    judged.every(({ claimants }) => claimants.every(({ is }) => is !== 'unsure')) && snapshot.problems.length === 0;
  const seesAll = !inScope && !signal.aborted && (allowMassDelete || isSure);
  if (held?.isMassDelete || seesAll)
    await writer.store(() => ledger.set('massDeleteHeld', held?.isMassDelete ?? false));
  const hold = held ? 'on' : seesAll ? 'off' : holdIn(context);
  return { evidence, unwanted, vanished, unread, held, hold };
}

/** For a pass that cannot tell by itself. */
export function holdIn({ ledger }: Context): Hold {
  return ledger.has('massDeleteHeld') ? 'on' : 'unknown';
}

/** Removes what no owner wants any longer, in the reverse of the order of applying. */
export async function prune(
  context: Context & PruneOptions,
  writer: Writer,
  pruning: Pruning,
  earlier: Problem[],
): Promise<Pruned> {
  const { evidence, unwanted, held } = pruning;
  const candidates = new Candidates(context, evidence, earlier);
  const judged = await sparingData(context, sparingOccupied(judge(candidates, unwanted), evidence));
  const ours = new Set(judged.map(({ object }) => object));
  const gone = new Set([...pruning.vanished, ...unwanted.flatMap((object) => (ours.has(object) ? [] : keyOf(object)))]);
  const removals = judged.filter(({ verdict }) => 'requested' in verdict);
  const { due = [], waiting = [] } = Object.groupBy(removals, ({ object }) =>
    held?.uids.has(object.uid) ? 'waiting' : 'due',
  );
  const changes = writer.explains ? waiting.map((each) => changeOf(each, 'held')) : [];
  const clusterProblems = held && waiting.length > 0 ? [held.reason] : [];
  const problems: Problem[] = [];

  const ranks = [...Map.groupBy(due, ({ object }) => rankOf(object))].sort(([a], [b]) => b - a);
  for (const batch of ranks.flatMap(([, rank]) => batchesOf(rank, DELETES_BETWEEN_CHECKS))) {
    if (!(await writer.mayDelete())) {
      clusterProblems.push('pruning waits for the next pass, because the input has changed during this one');
      break;
    }
    await inParallel(context, batch, async (each) => {
      const { object, holder } = each;
      try {
        if (!(await remove(context, writer, evidence, candidates, each))) return;
        changes.push(changeOf(each));
        gone.add(keyOf(object));
      } catch (error) {
        const message = new Secrecy(object, object.mark?.sensitive ?? false, context.redactor).message(error);
        problems.push({ ...problemOf(error, `cannot remove ${describe(object)}`, message), owner: holder });
      }
    });
  }
  const left = judged.filter(({ object, verdict }) =>
    'requested' in verdict ? !gone.has(keyOf(object)) : verdict.isPostponed,
  );
  const postponed =
    evidence.snapshot.problems.length > 0
      ? undefined
      : new Set([...pruning.unread, ...left.map(({ object }) => object.uid)]);
  return { changes, problems, clusterProblems, orphans: orphansAmong(judged, evidence, gone), gone, postponed };
}

function judge(candidates: Candidates, objects: LiveMetadata[]): Judged[] {
  return objects
    .flatMap((object) => candidates.assess(object) ?? [])
    .map((each) => ({ ...each, verdict: verdictOn(each) }));
}

/** False if the object has changed since the snapshot so that it no longer goes. */
async function remove(
  context: Context,
  writer: Writer,
  { snapshot }: Evidence,
  candidates: Candidates,
  first: Judged,
): Promise<boolean> {
  const listing = snapshot.listingOf(first.object);
  if (listing?.state !== 'listed') return false;
  for (let attempt = 1, { object } = first; ; attempt++) {
    const { uid, resourceVersion } = object;
    try {
      if (first.verdict.action === 'disown') await disown(context, writer, listing.resource, object);
      else await writer.delete(listing.resource, object, { uid, resourceVersion });
      return true;
    } catch (error) {
      if (!isStale(error) || attempt === ATTEMPTS) throw error;
      // Perhaps only its status has changed, or perhaps it is now annotated to stay.
      const live = await context.client.get(listing.resource, object);
      const [again] = judge(candidates, live?.metadata.uid === uid ? [metadataOf(live, context.identity)] : []);
      if (again?.verdict.action !== first.verdict.action) return false;
      object = again.object;
    }
  }
}

function changeOf({ object, holder, verdict }: Judged, note?: 'held'): Change {
  const isDeleted = verdict.action === 'delete';
  const emptied = !isDeleted && isBinding(object) ? 'emptied' : undefined;
  return { action: isDeleted ? 'deleted' : 'released', object: refOf(object), owner: holder, note: note ?? emptied };
}

async function sparingData({ client }: Context, judged: Judged[]): Promise<Judged[]> {
  const losses = await dataOwnedBy(
    client,
    judged.flatMap(({ object, verdict }) => (verdict.action === 'delete' ? object : [])),
  );
  return spared(judged, ({ uid }) => losses.get(uid));
}

/** Deleting a namespace deletes all that is in it, so it stays while anything in it is wanted or kept on purpose. */
function sparingOccupied(judged: Judged[], { resolved }: Evidence): Judged[] {
  if (!judged.some(({ object, verdict }) => isNamespace(object) && verdict.action === 'delete')) return judged;
  const staying = judged.filter(
    ({ keep, claimants }) => keep || claimants.some((each) => each.is !== 'done' || !each.request),
  );
  const objects = [...resolved.objects.map(({ desired }) => desired.manifest), ...staying.map(({ object }) => object)];
  const occupants = new Map(
    objects.map((object) => [object.metadata.namespace, `it holds ${describe(object)}, which stays`]),
  );
  return spared(judged, (object) => (isNamespace(object) ? occupants.get(object.metadata.name) : undefined));
}

function spared(judged: Judged[], reasonFor: (object: LiveMetadata) => string | undefined): Judged[] {
  return judged.map((each) => {
    const reason = each.verdict.action === 'delete' && reasonFor(each.object);
    return reason ? { ...each, verdict: { action: 'orphan', reason } } : each;
  });
}

/** All that stays though nobody wants it, unless its namespace is going. */
function orphansAmong(judged: Judged[], { resolved, snapshot }: Evidence, gone: Set<string>): Orphan[] {
  const deleted = judged.flatMap(({ object, verdict }) =>
    verdict.action === 'delete' && gone.has(keyOf(object)) ? object : [],
  );
  const going = [...deleted, ...snapshot.objects.values().filter(({ terminating }) => terminating)].filter(isNamespace);
  const doomed = new Set<string | undefined>(going.map(({ metadata }) => metadata.name));
  const objects = judged.flatMap(({ object, holder, verdict }) => {
    const isLeftByRequest = verdict.action === 'disown' && verdict.requested && !isDefaultAccount(object);
    const reason =
      verdict.action === 'orphan' ? verdict.reason : isLeftByRequest && 'it was adopted, so it is never deleted';
    return reason && !doomed.has(object.metadata.namespace) ? { object: describe(object), owner: holder, reason } : [];
  });
  const labels = resolved.objects.flatMap(({ desired: { keepsPodSecurity, manifest, run }, listed }) =>
    keepsPodSecurity && !run.skipped && podSecurityLackedBy(manifest, listed?.podSecurity).length > 0
      ? {
          object: describe(manifest),
          owner: run.owner.id,
          reason: 'it keeps its Pod Security labels, which no change to a project removes',
        }
      : [],
  );
  return [...objects, ...labels];
}
