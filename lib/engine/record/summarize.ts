import { extend } from '../../base/back-off.ts';
import { keyOf } from '../../kube/manifest.ts';
import type { AppliedObject, Drift, Feature, FeatureSummary, ResourceSummary } from '../../state/summary.ts';
import type { Pass } from '../context.ts';
import type { OwnerResult } from '../result.ts';
import type { Outcome } from '../source.ts';
import type { Problem, Work } from '../work.ts';

const FEATURES: Feature[] = ['Resources', 'Helm', 'Kustomize'];
const MOST_DRIFTS_KEPT = 20;
const MOST_PROBLEMS_TOLD = 5;
const LONGEST_PROBLEM = 2000;

export function outcomeOf(pass: Pass, work: Work): Outcome {
  const { changed, drifts } = work;
  const problems = problemsOf(work);
  const [worst] = problems;
  if (!worst) return { state: drifts.some(({ repaired }) => !repaired) ? 'drifted' : 'ready', changed };
  const messages = [...new Set(problems.map(({ message }) => message))];
  const told = messages
    .slice(0, MOST_PROBLEMS_TOLD)
    .map((message) => pass.redactor.mask(message).slice(0, LONGEST_PROBLEM));
  if (messages.length > told.length) told.push(`and ${messages.length - told.length} more`);
  return { state: worst.state, changed, message: told.join('\n'), cause: worst.cause };
}

/**
 * The owner's summary after the pass, which is the very same object if nothing is new. `isSettled` says whether an
 * object that the owner no longer wants is gone or has passed to another.
 */
export function summarize(
  pass: Pass,
  work: Work,
  isSettled: (key: string) => boolean,
): { summary?: ResourceSummary; result: OwnerResult } {
  const { owner, summary: before } = work;
  const isUntouched = work.pending > 0 && work.changed.length === 0 && work.problems.length === 0;
  if (work.skipped || isUntouched) {
    const { state = 'waiting', message } = before ?? { message: 'the pass did not come to it' };
    return { summary: before, result: { id: owner.id, state, message, transitioned: false, drifts: [] } };
  }
  const outcome = outcomeOf(pass, work);
  const objects = objectsOf(work, isSettled);
  const isRetired = work.fate !== undefined && outcome.state === 'ready';
  const state = isRetired ? 'kept' : outcome.state;
  const message = isRetired ? 'removed; some objects are left' : 'message' in outcome ? outcome.message : undefined;
  const drifts = newDrifts(work);
  const after: ResourceSummary = {
    owner: owner.id,
    version: owner.version,
    state,
    since: before?.state === state ? before.since : pass.now,
    message,
    features: featuresOf(pass, work),
    objects,
    drifts: [...drifts, ...(before?.drifts ?? [])].slice(0, MOST_DRIFTS_KEPT),
    failures:
      owner.backsOff && state === 'failed' && work.rendering
        ? extend(before?.failures, inputOf(pass, work), pass.now)
        : undefined,
  };
  const phase = state !== 'failed' ? undefined : work.rendering ? 'apply' : 'render';
  const result = { id: owner.id, state, message, phase, transitioned: before?.state !== state, drifts } as const;
  if (isRetired && objects.length === 0) return { result: { ...result, message: 'removed' } };
  return { summary: before && isSame(before, after) ? before : after, result };
}

/** A digest of all that the owner wants, or of one feature's share. */
export function inputOf(pass: Pass, { wanted }: Work, only?: Feature): string {
  return pass.digest(
    [...wanted.values()].filter(({ feature }) => feature === (only ?? feature)).map(({ digest }) => digest),
  );
}

/** Failures first, and in the same order whichever request happened to end first. */
function problemsOf({ problems, pending }: Work): Problem[] {
  const unfinished: Problem[] =
    pending > 0 ? [{ state: 'waiting', message: 'the pass stopped before it was done' }] : [];
  return [...problems, ...unfinished].sort((a, b) => (`${a.state} ${a.message}` < `${b.state} ${b.message}` ? -1 : 1));
}

function objectsOf(
  { summary, wanted, applied, rendering }: Work,
  isSettled: (key: string) => boolean,
): AppliedObject[] {
  const objects = new Map(summary?.objects.map((object) => [keyOf(object), object]));
  for (const key of objects.keys()) if (rendering && !wanted.has(key) && isSettled(key)) objects.delete(key);
  for (const [key, object] of applied) objects.set(key, object);
  return [...objects.values()];
}

function featuresOf(pass: Pass, work: Work): ResourceSummary['features'] {
  const problems = problemsOf(work);
  const used =
    work.rendering?.steps.map(({ feature }) => feature) ?? Object.keys(work.summary?.features ?? { Resources: 0 });
  const entries = FEATURES.filter((feature) => used.includes(feature)).map((feature): [Feature, FeatureSummary] => {
    const [worst] = problems.filter(({ step }) => work.halted || (step?.feature ?? feature) === feature);
    const changed = work.drifts.some((drift) => drift.feature === feature && !drift.repaired);
    const status = !worst ? 'Provisioned' : worst.state === 'failed' ? 'Failed' : 'Provisioning';
    return [feature, { hash: worst && !changed ? undefined : inputOf(pass, work, feature), status, changed }];
  });
  return Object.fromEntries(entries);
}

/** Drift that is left as it is would otherwise be news in every pass. */
function newDrifts({ drifts, summary }: Work): Drift[] {
  const signatureOf = ({ object, fields, handling }: Drift): string => JSON.stringify([object, fields, handling]);
  const known = new Set(summary?.drifts.map(signatureOf));
  return drifts
    .toSorted((a, b) => (a.object < b.object ? -1 : 1))
    .slice(0, MOST_DRIFTS_KEPT)
    .filter((drift) => {
      const lasts = drift.handling === 'contested' || (!drift.repaired && summary?.features[drift.feature]?.changed);
      return !(lasts && known.has(signatureOf(drift)));
    })
    .map(({ feature: _, repaired: __, ...drift }) => drift);
}

function isSame({ objects: a, ...before }: ResourceSummary, { objects: b, ...after }: ResourceSummary): boolean {
  const equal = (x: unknown, y: unknown): boolean => x === y || JSON.stringify(x) === JSON.stringify(y);
  return a.length === b.length && a.every((object, index) => equal(object, b[index])) && equal(before, after);
}
