import { itemsOf, type Json } from '../../base/json.ts';
import type { Resource } from '../../kube/discovery.ts';
import { describe, keyOf, type LiveObject, refOf } from '../../kube/manifest.ts';
import { familyOf } from '../../state/summary.ts';
import { type Context, inParallel } from '../context.ts';
import { admitRestored, type OwnerRun, type Owners, runOf, sourceNameOf } from '../desired/owners.ts';
import { render } from '../desired/render.ts';
import { isBinding, isProtected } from '../object/kinds.ts';
import { Secrecy } from '../object/secrecy.ts';
import { givesTheSame, subjectsAmong } from '../object/subjects.ts';
import { type Change, type Problem, problemOf } from '../result.ts';
import { WaitingError } from '../source.ts';
import type { Writer } from '../write.ts';
import { Candidates, type PruneOptions, type Unwanted } from './candidates.ts';
import { massDeleteReason } from './hold.ts';
import type { Pruning } from './prepare.ts';
import { isMassDelete } from './rules.ts';

export interface Revoked {
  changes: Change[];
  problems: Problem[];
  /** The kept owners that have those problems. */
  runs: OwnerRun[];
  /** Whether a program had a say in who keeps access. */
  mayVary: boolean;
}

/** A binding that stays, with the kept owners that have a say in it. */
interface KeptBinding extends Unwanted {
  owners: string[];
}

interface Cut {
  binding: KeptBinding;
  resource: Resource;
  live: LiveObject;
  /** Those that stay. */
  subjects: Json[];
}

/**
 * A kept owner gets no changes, but where its source can tell what it would grant today, its bindings lose every other
 * subject. They gain none, and none is deleted.
 */
export async function revokeKeptAccess(
  context: Context & PruneOptions,
  writer: Writer,
  owners: Owners,
  pruning: Pruning,
): Promise<Revoked> {
  const unwanted = pruning.unwanted.filter((object) => isBinding(object) && object.keep !== 'template');
  if (unwanted.length === 0) return { changes: [], problems: [], runs: [], mayVary: false };
  const candidates = new Candidates(context, pruning.evidence, { problems: [] }, true);
  const bindings = unwanted.flatMap((object) => keptBindingOf(context, candidates.assess(object)) ?? []);
  const rendered = await render(context, await grantersOf(context, owners, bindings));
  const runs = new Map(rendered.runs.map((run) => [run.owner.id, run]));
  const changes: Change[] = [];
  const problems = rendered.problems.map((problem) => ({
    ...problem,
    message: `cannot tell who is to keep access: ${problem.message}`,
  }));
  const attempt = ({ object, holder }: KeptBinding, step: () => Promise<void>): Promise<void> =>
    step().catch((error) => {
      const message = secrecyOf(context, object).message(error);
      const subject = `${describe(object)} may give access that is no longer wanted`;
      problems.push({ ...problemOf(error, subject, message), owner: holder });
    });

  const cuts: Cut[] = [];
  await inParallel(context, bindings, (binding) =>
    attempt(binding, async () => {
      const granters = binding.owners.flatMap((owner) => runs.get(owner) ?? []);
      const cut = isToBeRead(binding, granters, pruning) && (await cutOf(context, binding, granters, pruning));
      if (!cut) return;
      // A mark names one owner, and only a record would name the others.
      const rival = binding.isShared && !binding.isOnRecord && candidates.rivalFor(binding);
      if (rival)
        throw new Error(`${rival} may still want it, and there is no state to tell; edit or delete it yourself`);
      cuts.push(cut);
    }),
  );
  const hold = holdOn(context, cuts, pruning);
  const isInScope = (owner: string): boolean => !runs.get(owner)?.skipped;
  const due = cuts.filter(({ binding }) => binding.owners.every(isInScope));
  await inParallel(context, due, (cut) =>
    attempt(cut.binding, async () => {
      if (hold && cut.subjects.length === 0) throw new Error(hold);
      changes.push(await unlessHanging(context, cut, () => carryOut(context, writer, cut)));
    }),
  );

  const told = problems.filter(({ owner }) => isInScope(owner));
  const troubled = new Set(told.map(({ owner }) => owner));
  return {
    changes,
    problems: told,
    mayVary: rendered.runs.some(({ rendering }) => rendering?.mayVary),
    runs: rendered.runs
      .filter(({ owner }) => troubled.has(owner.id))
      .map((run) => ({ ...run, rendering: undefined, objects: [] })),
  };
}

function keptBindingOf({ leaves }: PruneOptions, binding: Unwanted | undefined): KeptBinding | undefined {
  if (!binding || binding.formerCluster || leaves(binding.profile)) return undefined;
  const { isOnRecord, host, claimants } = binding;
  // A mark can name any owner, and whoever wrote it must not make another fail.
  if (!isOnRecord && host && familyOf(host) !== familyOf(binding.holder)) return undefined;
  const owners = claimants.flatMap((claimant) => (claimant.is === 'kept' ? claimant.owner : []));
  const isInDoubt = claimants.some((other) => other.is === 'unsure' || (other.is === 'done' && other.leaves));
  const [holder] = owners;
  return holder === undefined || isInDoubt ? undefined : { ...binding, holder, owners };
}

async function grantersOf(
  context: Context,
  { answered, summaries }: Owners,
  bindings: KeptBinding[],
): Promise<OwnerRun[]> {
  const claims = bindings.flatMap(({ owners, object, profile }) => owners.map((owner) => ({ owner, object, profile })));
  const runs = [...Map.groupBy(claims, ({ owner }) => owner)].flatMap(([id, own]) => {
    const source = answered.get(sourceNameOf(id));
    const retention = source?.retentionOf(id);
    const granter = retention?.action === 'keep' && retention.granter?.(own);
    return source && granter ? runOf(context, granter, source, summaries.get(id)) : [];
  });
  await admitRestored(context, runs);
  return runs;
}

/** Not if one of its owners cannot say, leaves its subjects to others, or still wants it just as it was applied. */
function isToBeRead({ object, owners, profile }: KeptBinding, granters: OwnerRun[], { evidence }: Pruning): boolean {
  const key = keyOf(object);
  const recorded = evidence.records.get(key)?.find((entry) => entry.object.resourceVersion === object.resourceVersion);
  const isContent = ({ rendering, objects }: OwnerRun): boolean => {
    const desired = objects.find((each) => each.key === key);
    if (!desired) return !rendering || rendering.leaves?.includes(profile) === true;
    const isIgnored = desired.ignored.some((path) => path.startsWith('/subjects'));
    return isIgnored || desired.step.mode !== 'enforce' || desired.digest === recorded?.object.wanted;
  };
  return granters.length === owners.length && !granters.some(isContent);
}

/** A binding that the workspace has only renamed is still wanted, so subjects are compared by the role that they get. */
async function cutOf(
  { client }: Context,
  binding: KeptBinding,
  granters: OwnerRun[],
  { evidence }: Pruning,
): Promise<Cut | undefined> {
  const listing = evidence.snapshot.listingOf(binding.object);
  if (listing?.state !== 'listed') return undefined;
  const live = await client.get(listing.resource, binding.object);
  if (live?.metadata.uid !== binding.object.uid) return undefined;
  const wanted = granters.flatMap(({ objects }) => objects.map(({ manifest }) => manifest));
  const subjects = subjectsAmong(
    live,
    wanted.filter((manifest) => givesTheSame(manifest, live)),
  );
  const isCut = subjects.length < itemsOf(live, 'subjects').length;
  return isCut ? { binding, resource: listing.resource, live, subjects } : undefined;
}

/** Emptying a binding takes away as much as deleting it. */
function holdOn(context: PruneOptions, cuts: Cut[], { evidence, held }: Pruning): string | undefined {
  const emptied = cuts.filter(({ subjects }) => subjects.length === 0).length;
  if (emptied === 0 || context.allowMassDelete) return undefined;
  const prunable = [...evidence.snapshot.objects.values()].filter((object) => !isProtected(object)).length;
  if (isMassDelete(emptied, prunable, false)) return massDeleteReason(emptied, prunable);
  return held.find((each) => each.isMassDelete)?.reason;
}

/** Where passes follow each other, a webhook that hangs for one tenant must not hold up the next. */
async function unlessHanging(context: Context, { live, subjects }: Cut, write: () => Promise<Change>): Promise<Change> {
  const { client, stragglers, digest } = context;
  if (!stragglers.outlivesPass) return write();
  const task = (): Promise<{ change?: Change; problem?: unknown }> =>
    write().then(
      (change) => ({ change }),
      (problem) => ({ problem }),
    );
  const answer = await stragglers.race(client, [live.metadata.uid, digest(subjects)], task);
  const { change, problem = new WaitingError('the server has not yet answered') } = answer.late ? {} : answer.result;
  if (change) return change;
  throw problem;
}

async function carryOut(context: Context, writer: Writer, { binding, resource, live, subjects }: Cut): Promise<Change> {
  const { object, holder, owners, isShared } = binding;
  const paused = await context.pauseOn?.(object, owners);
  if (paused) throw new WaitingError(paused.message);
  if (!(await writer.mayDelete(holder, isShared, [object])))
    throw new WaitingError('the input has changed during this pass, so that waits for the next');
  await writer.patch(resource, live, { metadata: { resourceVersion: live.metadata.resourceVersion }, subjects });
  const content = writer.explains ? secrecyOf(context, object).content({ ...live, subjects }) : undefined;
  return { action: 'updated', object: refOf(object), owner: holder, content };
}

function secrecyOf({ redactor }: Context, object: KeptBinding['object']): Secrecy {
  return new Secrecy(object, object.mark?.sensitive ?? true, redactor);
}
