import { mustPause } from '../base/back-off.ts';
import { messageOf } from '../base/errors.ts';
import { groupKindOf, isDefinition, NAMESPACES, type TypeRef } from '../kube/manifest.ts';
import type { ResourceSummary } from '../state/summary.ts';
import { Stages } from './apply/apply.ts';
import type { Pass, PassOptions } from './context.ts';
import { mayChangeShared, wishesOf } from './desired/objects.ts';
import { Roster } from './desired/owners.ts';
import { type Records, recordsOf, type Target, targetsOf } from './desired/resolve.ts';
import { makeFirstEdits, reportOutcomes } from './edits.ts';
import { Catalog, typesAmong } from './live/catalog.ts';
import { Survey } from './live/snapshot.ts';
import { Pruning } from './prune/prune.ts';
import { inputOf, summarize } from './record/summarize.ts';
import { countsOf, type OwnerResult, type PassResult } from './result.ts';
import { renderAll, type Work } from './work.ts';

/** One pass over one cluster: render, compare, apply in order, prune, record. It reports failures and never throws. */
export async function runPass(options: PassOptions): Promise<PassResult> {
  const roster = new Roster();
  const failure = new AbortController();
  const pass: Pass = {
    ...options,
    now: options.now ?? Date.now(),
    signal: options.signal ? AbortSignal.any([options.signal, failure.signal]) : failure.signal,
    survey: new Survey(options.client, options.identity),
    catalog: new Catalog(options.client.discovery),
    changes: [],
    orphans: [],
    gone: new Set(),
    problems: new Map(),
    progressOf: (ownerId) => roster.progressOf(ownerId),
    abort: (cause) => failure.abort(cause),
  };
  const owners: OwnerResult[] = [];
  let unchanged = 0;
  try {
    const { targets, records, kinds } = await prepare(pass, roster);
    const works = [...roster.works.values()];
    const pruning = pass.partial ? undefined : new Pruning(pass, roster.works, records);
    await pruning?.prepare();
    await makeFirstEdits(pass, works);
    unchanged = await new Stages(pass, works).run(targets);
    if (!pass.signal.aborted) await pruning?.run(targets).catch(pass.abort);
    if (!pass.dryRun) await reportOutcomes(pass, works);
    await record(pass, roster, owners);
    if (!pass.dryRun && !pass.partial && !pass.signal.aborted) await recordKinds(pass, kinds);
  } catch (error) {
    pass.abort(error);
  }

  const listings = [...pass.survey.listings.values()];
  const unlisted = listings.flatMap((each) => (each.state === 'failed' ? [each.message] : []));
  const problems = failure.signal.aborted
    ? [messageOf(failure.signal.reason)]
    : [...unlisted, ...pass.problems.values()];
  return {
    counts: countsOf(pass.changes, unchanged),
    changes: pass.changes,
    owners,
    ownerCount: [...roster.works.keys()].filter((id) => pass.inScope?.(id) !== false).length,
    orphans: pass.orphans,
    problems: problems.map((problem) => pass.redactor.mask(problem)),
    ending: failure.signal.aborted ? 'failed' : pass.signal.aborted ? 'stopped' : 'complete',
    listed: listings.filter((each) => each.state === 'listed'),
    inputs: pass.sources.flatMap((source) => source.inputs?.() ?? []),
  };
}

/** Finds out what is wanted and what is there. The lists run while the owners render. */
async function prepare(pass: Pass, roster: Roster): Promise<{ targets: Target[]; records: Records; kinds: TypeRef[] }> {
  const { survey, ledger, client } = pass;
  // The first request tells whether the cluster is there, and the owners are counted either way.
  await settled([client.discovery.require(NAMESPACES), roster.call(pass)]);
  const recorded = pass.partial ? [] : [NAMESPACES, ...ledger.kinds];
  const works = [...roster.works.values()];
  await settled([survey.cover(recorded), renderAll(pass, works)]);

  const manifests = works
    .flatMap(({ rendering }) => rendering?.steps ?? [])
    .flatMap(({ objects }) => objects.map(({ manifest }) => manifest));
  const kinds = typesAmong(manifests);
  await pass.catalog.learn(kinds, manifests.filter(isDefinition));
  const wishes = works.flatMap((work) => wishesOf(pass, work));
  for (const work of works) work.skipped ||= isBackingOff(pass, work);
  if (!pass.partial) {
    await survey.cover([...kinds, ...typesAmong(ledger.summaries.flatMap(({ objects }) => objects))]);
    // Objects of ours that no whole pass has recorded: the ledger was lost, and with it the kinds that we once applied.
    if (!ledger.has('surveyed') && hasUnrecordedOwners(pass)) await survey.sweep();
    roster.addDeparted(pass);
  }
  // Only the other projects' summaries say whether they have an object too.
  const concernsOthers = !pass.partial || wishes.some(mayChangeShared);
  if (pass.partial && concernsOthers) await ledger.load();
  const records = recordsOf(concernsOthers ? ledger.summaries : works.flatMap(({ summary }) => summary ?? []));
  return { targets: await targetsOf(pass, wishes, records), records, kinds };
}

async function record(pass: Pass, roster: Roster, results: OwnerResult[]): Promise<void> {
  const works = [...roster.works.values()];
  const placed = new Set(works.values().flatMap(({ applied }) => applied.keys()));
  const changes = new Map<string, ResourceSummary | undefined>(pass.partial ? [] : roster.absentees(pass));
  for (const work of works.filter(({ owner }) => pass.inScope?.(owner.id) !== false)) {
    const { summary, result } = summarize(pass, work, (key) => pass.gone.has(key) || placed.has(key));
    if (summary !== work.summary) changes.set(work.owner.id, summary);
    results.push(result);
  }
  if (!pass.dryRun) await pass.ledger.save(changes, pass.epoch);
}

/** The next pass lists the kinds in which this one found or wanted objects, and no others. */
async function recordKinds({ ledger, survey }: Pass, kinds: TypeRef[]): Promise<void> {
  const wanted = new Set([NAMESPACES, ...kinds].map(groupKindOf));
  const listings = [...survey.listings.values()];
  await ledger.addKinds(listings.flatMap((each) => (each.state === 'listed' && each.count > 0 ? [each.resource] : [])));
  await ledger.dropKinds(ledger.kinds.filter((type) => !wanted.has(groupKindOf(type)) && survey.isEmpty(type)));
  if (survey.isSwept) await ledger.set('rebuilt', true);
  await ledger.set('surveyed', true);
}

function isBackingOff(pass: Pass, work: Work): boolean {
  return work.summary?.failures !== undefined && mustPause(work.summary.failures, inputOf(pass, work), pass.now);
}

function hasUnrecordedOwners({ survey, ledger }: Pass): boolean {
  const recorded = new Set(ledger.summaries.map(({ owner }) => owner));
  return survey.sightings.values().some(({ mark }) => mark !== undefined && !recorded.has(mark.owner));
}

/** Like `Promise.all`, but leaves nothing running when it throws. */
async function settled(tasks: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(tasks);
  await Promise.all(tasks);
}
