import { messageOf } from '../base/errors.ts';
import { NAMESPACES } from '../kube/manifest.ts';
import type { Findings } from '../state/checkpoints.ts';
import type { Applied } from './apply/applied.ts';
import { type ApplyOptions, apply } from './apply/apply.ts';
import { makePrerequisites, reportOutcomes } from './apply/edits.ts';
import { resultIfUnchanged } from './checkpoint/check.ts';
import { findingsOf } from './checkpoint/take.ts';
import type { Context } from './context.ts';
import { namespacesInDoubt } from './desired/namespaces.ts';
import { listOwners, type OwnerRun, type Owners, withDeparted } from './desired/owners.ts';
import { type Rendered, render } from './desired/render.ts';
import { recordsFor, resolve } from './desired/resolve.ts';
import { Catalog } from './live/catalog.ts';
import { kindsIn, observe } from './live/observe.ts';
import { Snapshot } from './live/snapshot.ts';
import { dryRunWriter } from './plan/dry-run.ts';
import { type Review, review } from './plan/review.ts';
import type { Evidence, PruneOptions } from './prune/candidates.ts';
import { type Revoked, revokeKeptAccess } from './prune/kept-access.ts';
import { roomMaker } from './prune/make-room.ts';
import { holdIn, preparePruning } from './prune/prepare.ts';
import { type Pruned, prune } from './prune/prune.ts';
import { record, warningsOfState } from './record/record.ts';
import { outcomesOf } from './record/summarize.ts';
import { prepareRepair } from './repair.ts';
import { type Change, countsOf, type OwnerResult, type PassResult, type Problem, warningsAmong } from './result.ts';
import { clusterWriter, type Writer } from './write.ts';

export interface PassOptions extends Omit<Context, 'now' | 'signal' | 'abort'>, ApplyOptions, PruneOptions {
  /** Nothing is rendered or written until this resolves. If it rejects, the pass fails. */
  preflight?: Promise<unknown>;
  dryRun?: boolean;
  mayDelete: Writer['mayDelete'];
  /** The epoch of the lease under which the pass runs. */
  epoch?: number;
  signal?: AbortSignal;
  now?: number;
  /** For a whole pass that is neither narrowed nor a dry run. */
  takesCheckpoint?: boolean;
}

type PassContext = PassOptions & Context;

/** What the phases share. */
interface Pass {
  context: PassContext;
  owners: Owners;
  catalog: Catalog;
  writer: Writer;
}

interface Observed {
  rendered: Rendered;
  snapshot: Snapshot;
  stateWarnings: string[];
}

interface Written {
  applied: Applied;
  pruned?: Pruned;
  revoked?: Revoked;
  /** The owners whose outcome is recorded: those that ran, and kept ones that are in trouble. */
  accounted: OwnerRun[];
  changes: Change[];
  /** All owners', of every phase so far. */
  problems: Problem[];
}

type Found = Omit<PassResult, 'ownerCount' | 'ending' | 'inputs'>;

/** One pass over one cluster. It reports failures and never throws. */
export async function runPass(options: PassOptions): Promise<PassResult> {
  const { sources, client, preflight, inScope } = options;
  const failure = new AbortController();
  const context = contextOf(options, failure);
  // The first request tells whether the cluster is there, and the owners are counted either way.
  const contact = Promise.all([client.discovery.require(NAMESPACES), preflight]).catch(context.abort);
  const owners = await listOwners(context, sources).catch(context.abort);
  await contact;
  const found = owners && !failure.signal.aborted ? await runPhases(context, owners).catch(context.abort) : undefined;
  const hasFailed = failure.signal.aborted;
  const problems = hasFailed ? [messageOf(failure.signal.reason)] : (found?.problems ?? []);
  return {
    ...(found ?? { counts: countsOf([], 0), changes: [], owners: [], orphans: [], warnings: [], listed: [] }),
    problems: problems.map((problem) => context.redactor.mask(problem)),
    ownerCount: owners?.runs.filter(({ owner }) => inScope?.(owner.id) !== false).length ?? 0,
    ending: hasFailed ? 'failed' : context.signal.aborted ? 'stopped' : 'complete',
    inputs: sources.flatMap((source) => source.inputs?.() ?? []),
  };
}

/** Nothing unless the checkpoint shows that a whole pass would have nothing to do. Any failure is for that pass to report. */
export function passByCheckpoint(options: PassOptions, findings: Findings): Promise<PassResult | undefined> {
  const context = contextOf(options, new AbortController());
  return resultIfUnchanged(context, findings).catch(context.abort);
}

function contextOf(options: PassOptions, failure: AbortController): PassContext {
  return {
    ...options,
    now: options.now ?? Date.now(),
    signal: options.signal ? AbortSignal.any([options.signal, failure.signal]) : failure.signal,
    abort: (cause) => void failure.abort(cause),
  };
}

async function runPhases(context: PassContext, owners: Owners): Promise<Found> {
  const began = context.ledger.version;
  const catalog = new Catalog(context.client.discovery);
  const dryRun = context.dryRun ? dryRunWriter(context, catalog) : undefined;
  const pass = { context, owners, catalog, writer: dryRun ?? clusterWriter(context, catalog, context.mayDelete) };

  const observed = await renderAndObserve(pass);
  await context.giveWay?.();
  const evidence = await resolveAll(pass, observed);
  await context.giveWay?.();
  const written = await applyAndPrune(pass, evidence, [...observed.rendered.problems, ...evidence.resolved.problems]);
  await context.giveWay?.();
  const results = await reportAndRecord(pass, observed, written);
  await context.giveWay?.();
  const reviewed = dryRun && (await review(context, dryRun, { ...evidence, owners }, written.changes));

  const result = resultOf(pass, observed, written, results, reviewed);
  if (!context.takesCheckpoint) return result;
  return { ...result, findings: findingsOf(context, { ...evidence, ...observed, ...written, began, result }) };
}

async function renderAndObserve({ context, owners, catalog }: Pass): Promise<Observed> {
  const { client, identity, ledger, partial, giveWay } = context;
  const snapshot = new Snapshot(client, identity, { giveWay });
  // The kinds on record are listed while the owners render.
  const listing = snapshot.cover(partial ? [] : [...kindsIn(ledger).values()]).catch(context.abort);
  const rendered = await render(context, owners.runs, catalog).finally(() => listing);
  // A creation needs the server's version, and should not wait a round trip for it. It is asked again if this fails.
  if (rendered.runs.some(({ summary, objects }) => !summary && objects.length > 0))
    client.discovery.serverVersion().catch(() => {});
  if (context.mayRepair) await prepareRepair(context, rendered.runs, snapshot);
  await observe(context, snapshot, rendered.kinds, namespacesInDoubt(context, rendered.runs));
  return { rendered, snapshot, stateWarnings: warningsOfState(context, snapshot) };
}

async function resolveAll({ context, owners }: Pass, { rendered, snapshot }: Observed): Promise<Evidence> {
  const runs = context.partial ? rendered.runs : withDeparted(context, { ...owners, runs: rendered.runs }, snapshot);
  const records = await recordsFor(context, runs);
  return { runs, records, snapshot, resolved: resolve(context, runs, records, snapshot.objects) };
}

/** A partial pass only applies. */
async function applyAndPrune(pass: Pass, evidence: Evidence, known: Problem[]): Promise<Written> {
  const { context, owners, catalog, writer } = pass;
  const { runs, snapshot, resolved } = evidence;
  const pruning = context.partial ? undefined : await preparePruning(context, writer, evidence, known);
  const prepared = await makePrerequisites(context, writer, catalog, runs);
  const before = [...known, ...prepared.problems];
  const hold = pruning?.hold ?? holdIn(context);
  const makeRoom = pruning && roomMaker(context, writer, pruning, before);
  const applied = await apply(context, writer, { runs, snapshot, catalog, hold, makeRoom }, resolved.objects, before);

  const progress = { ...applied, problems: [...before, ...applied.problems] };
  const mayPrune = pruning && !context.signal.aborted;
  const pruned = mayPrune ? await prune(context, writer, pruning, progress).catch(context.abort) : undefined;
  const revoked = pruning && pruned && (await revokeKeptAccess(context, writer, owners, pruning).catch(context.abort));
  const unpruned = [pruned, revoked].flatMap((each) => each?.problems ?? []);
  return {
    applied,
    pruned,
    revoked,
    accounted: runs.concat(revoked?.runs ?? []),
    changes: [prepared, applied, pruned, revoked].flatMap((each) => each?.changes ?? []),
    problems: [...progress.problems, ...unpruned.map((problem) => ({ ...problem, isUnpruned: true }))],
  };
}

/** Controllers tell how it went first, since a failure to tell is recorded too. */
async function reportAndRecord(
  { context, owners, catalog, writer }: Pass,
  { rendered, snapshot }: Observed,
  { accounted, applied, pruned, problems }: Written,
): Promise<OwnerResult[]> {
  const told = outcomesOf(context, accounted, applied.progress, problems);
  const unreported = await reportOutcomes(context, writer, catalog, told);
  const outcomes =
    unreported.length > 0 ? outcomesOf(context, accounted, applied.progress, [...problems, ...unreported]) : told;
  return record(context, writer, { owners, outcomes, snapshot, kinds: rendered.kinds, gone: pruned?.gone });
}

function resultOf(
  { context, owners }: Pass,
  { snapshot, stateWarnings }: Observed,
  { applied, pruned, changes }: Written,
  results: OwnerResult[],
  reviewed?: Review,
): Found {
  const warnings = [
    ...snapshot.warnings,
    ...(reviewed?.claims ?? []),
    ...warningsAmong(applied.warned),
    ...(reviewed?.unchecked ?? []),
  ];
  return {
    counts: countsOf(changes, applied.unchanged),
    ...(reviewed ? { changes: reviewed.changes, kept: reviewed.kept } : { changes }),
    owners: results,
    orphans: pruned?.orphans ?? [],
    problems: [
      ...snapshot.problems,
      ...owners.problems,
      ...applied.clusterProblems,
      ...(pruned?.clusterProblems ?? []),
    ],
    warnings: [...stateWarnings, ...warnings.map((text) => `cluster ${context.cluster}: ${text}`)],
    listed: [...snapshot.listings.values()].filter((each) => each.state === 'listed'),
    postponed: pruned?.postponed,
  };
}
