import { groupKindOf, keyOf, NAMESPACES, type TypeRef } from '../../kube/manifest.ts';
import type { ResourceSummary } from '../../state/summary.ts';
import type { Context } from '../context.ts';
import { type Owners, whyKept } from '../desired/owners.ts';
import type { Snapshot } from '../live/snapshot.ts';
import type { OwnerResult } from '../result.ts';
import type { Source } from '../source.ts';
import type { Writer } from '../write.ts';
import { type OwnerOutcome, summarize } from './summarize.ts';

export interface Recording {
  owners: Owners;
  outcomes: OwnerOutcome[];
  snapshot: Snapshot;
  /** Those that are wanted. */
  kinds: TypeRef[];
  /** The keys of objects that no longer exist, or are no longer ours. */
  gone?: Set<string>;
}

type RecordContext = Context & { sources: Source[]; epoch?: number };

/** Stores the summaries that have changed. */
export async function record(context: RecordContext, writer: Writer, recording: Recording): Promise<OwnerResult[]> {
  const { ledger, partial, inScope, epoch, signal } = context;
  const { outcomes, gone } = recording;
  const placed = new Set(outcomes.values().flatMap(({ progress }) => progress.records.keys()));
  const changes = new Map<string, ResourceSummary | undefined>(
    partial ? [] : await Array.fromAsync(absentees(context, recording)),
  );
  const results = outcomes
    .filter(({ run }) => inScope?.(run.owner.id) !== false)
    .map((outcome) => {
      const { summary, result } = summarize(context, outcome, (key) => gone?.has(key) || placed.has(key));
      if (summary !== outcome.run.summary) changes.set(result.id, summary);
      return result;
    });
  await writer.store(async () => {
    await ledger.save(changes, epoch).catch(context.abort);
    if (!partial && !signal.aborted) await recordKinds(context, recording).catch(context.abort);
  });
  return results;
}

/** Says what a pass cannot know if it finds objects of ours and no state. Ask before the pass records anything. */
export function warningsOfState({ ledger, partial, cluster }: Context, snapshot: Snapshot): string[] {
  if (partial || ledger.has('surveyed')) return [];
  const recorded = new Set(ledger.summaries.map(({ owner }) => owner));
  const isLost = !snapshot.markedOwners().isSubsetOf(recorded);
  const warning =
    `cluster ${cluster} has objects of this installation, and the state has no record of them, as after a restore, so their marks tell what is ours. ` +
    'A project that "kubestamp project list" lacks is left as it is, drift counts as an update or a creation, and less may be pruned; ' +
    'if the state is elsewhere, name it with --state or --stage';
  return isLost ? [warning] : [];
}

/** What is new about owners that are merely absent: that they are, or that some of their objects are gone. */
async function* absentees(
  { sources, inScope, isOfNewerInput, now }: RecordContext,
  { owners, outcomes, gone }: Recording,
): AsyncGenerator<[string, ResourceSummary | undefined]> {
  const present = new Set(outcomes.map(({ run }) => run.owner.id));
  for (const [id, summary] of owners.summaries) {
    const message = present.has(id) || inScope?.(id) === false ? undefined : whyKept(id, owners, sources);
    if (message === undefined || (await isOfNewerInput?.(summary))) continue;
    const objects = summary.objects.filter((object) => !gone?.has(keyOf(object)));
    const since = summary.state === 'kept' ? summary.since : now;
    if (objects.length === 0) yield [id, undefined];
    else if (summary.state !== 'kept' || summary.message !== message || objects.length < summary.objects.length) {
      yield [id, { ...summary, state: 'kept', since, message, objects }];
    }
  }
}

/** The next pass lists the kinds in which this one found or wanted objects. One that is out of use is listed until a sweep. */
async function recordKinds({ ledger, now }: Context, { snapshot, kinds }: Recording): Promise<void> {
  const wanted = new Set([NAMESPACES, ...kinds].map(groupKindOf));
  const listings = [...snapshot.listings.values()];
  await ledger.addKinds(listings.flatMap((each) => (each.state === 'listed' && each.count > 0 ? [each.resource] : [])));
  const isIdle = (type: TypeRef): boolean =>
    !wanted.has(groupKindOf(type)) && (snapshot.isEmpty(type) || !snapshot.listingOf(type));
  if (snapshot.isSwept) await ledger.dropKinds(ledger.kinds.filter(isIdle));
  if (snapshot.isSwept && !ledger.has('surveyed') && snapshot.objects.size > 0) await ledger.set('rebuilt', true);
  if (snapshot.isSwept || ledger.sweptAt === undefined) await ledger.noteSweep(now);
}
