import { isImmutable } from '../kube/errors.ts';
import type { LiveObject } from '../kube/manifest.ts';
import { familyOf, isDue } from '../state/summary.ts';
import { handleDrift } from './drift.ts';
import { type Converged, fingerprintOf, type Job, recordOf } from './job.ts';
import { hasCurrentMark } from './marking.ts';
import { update, updateMark } from './mutate.ts';
import type { FieldChange } from './object/content.ts';
import { isMarkedBy, LABEL, type Mark } from './object/marks.ts';
import { preview } from './preview.ts';

/** For an object that is ours already. `mark` is the one that it should carry, and `present` the one that it does. */
export async function maintain(job: Job, live: LiveObject, mark: Mark, present: Mark | undefined): Promise<Converged> {
  const { pass, wish, recorded } = job;
  const { work, step } = wish;
  const isMarked = hasCurrentMark(pass, job, present) && live.metadata.labels?.[LABEL] === mark.installation;
  const isAnothersNamespace = wish.implicit && mark.owner !== work.owner.id;
  if (step.mode === 'once' && !isMarked) return updateMark(job, live, mark);
  // Nothing is compared, so the record must not vouch for the content.
  if (step.mode === 'once' || isAnothersNamespace)
    return { record: { ...recordOf(job, live, mark.origin), wanted: '' } };

  const isSameInput = recorded?.wanted === wish.digest;
  const isSameObject = recorded?.uid === live.metadata.uid && recorded.content === fingerprintOf(pass, live);
  if (isSameInput && isSameObject && isMarked && !isDue(work.summary, step.feature)) {
    return { record: recordOf(job, live, mark.origin) };
  }
  const objector = isSameInput ? undefined : objectorTo(job, mark);
  // With new input, a dry run would tell us nothing that we do not know.
  if (recorded && !isSameInput && step.mode === 'enforce' && !objector) return update(job, live, mark);

  const fields = await previewIfMutable(job, live, step.mode === 'report' ? (present ?? mark) : mark);
  if (fields?.length === 0) return { record: recordOf(job, live, mark.origin) };
  const repair = (): Promise<Converged> => update(job, live, mark, fields);
  if (step.mode === 'report') return handleDrift(job, live, fields ?? [], repair);
  if (objector) throw new Error(`conflict: ${work.owner.id} renders it differently from what ${objector} has applied`);
  const changesHands = !isMarked && present !== undefined && (isSameObject || !isMarkedBy(present, pass.identity));
  return isSameInput && !changesHands ? handleDrift(job, live, fields ?? [], repair) : repair();
}

/** For report mode, on an object that is not ours. */
export async function report(job: Job, live: LiveObject): Promise<Converged> {
  const fields = await previewIfMutable(job, live);
  return fields?.length === 0 ? {} : handleDrift(job, live, fields ?? [], async () => ({}));
}

/** A partial pass learns only from the object itself that another project holds it. */
function objectorTo({ objector, pass, wish }: Job, { owner }: Mark): string | undefined {
  return objector ?? (pass.partial && familyOf(owner) !== familyOf(wish.work.owner.id) ? owner : undefined);
}

/** Nothing if an immutable field differs, since the server then gives no result to compare. */
function previewIfMutable(job: Job, live: LiveObject, mark?: Mark): Promise<FieldChange[] | undefined> {
  return preview(job, live, mark).catch((error) => {
    if (!isImmutable(error)) throw error;
    return undefined;
  });
}
