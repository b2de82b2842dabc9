import { isImmutable } from '../kube/errors.ts';
import { type LiveObject, refOf } from '../kube/manifest.ts';
import { type Converged, type Job, recordOf } from './job.ts';
import { sightingOf } from './live/snapshot.ts';
import { markFor } from './marking.ts';
import { ANNOTATIONS } from './object/annotations.ts';
import type { FieldChange } from './object/content.ts';
import { isDefaultAccount, isProtected } from './object/kinds.ts';
import { type Mark, withMark } from './object/marks.ts';
import { preview } from './preview.ts';
import { WaitingError } from './source.ts';
import { bodyOf, bodyOver, MUST_NOT_EXIST, write } from './write.ts';

/** Fails with a conflict if the object exists. */
export async function create(job: Job): Promise<Converged> {
  const { pass, wish, resource, inFreshNamespace } = job;
  const change = { action: 'created' } as const;
  const isAccount = isDefaultAccount(wish.manifest);
  const mark = markFor(pass, job, isAccount ? 'adopted' : 'created');
  // Kubernetes races us to make the default account of a new namespace, and it does not matter who wins.
  const body = bodyOf(wish.manifest, mark, isAccount && inFreshNamespace ? {} : MUST_NOT_EXIST);
  if (!pass.dryRun) return { change, record: recordOf(job, await write(job, body, mark), mark.origin) };
  // In a dry run a fresh namespace does not exist, and the server would refuse.
  if (!inFreshNamespace) await pass.client.apply(resource, body, true);
  return { change };
}

/** For an object that nobody has touched since we last did, and that we therefore need not read. */
export async function updateUnread(
  job: Job,
  { uid, resourceVersion, origin }: NonNullable<Job['recorded']>,
): Promise<Converged> {
  const mark = markFor(job.pass, job, origin, job.sighting?.mark);
  const applied = await write(job, bodyOf(job.wish.manifest, mark, { uid }), mark);
  const changed = applied.metadata.resourceVersion !== resourceVersion;
  return { change: changed ? { action: 'updated' } : undefined, record: recordOf(job, applied, origin) };
}

/** `previewed` spares a dry run the second look. */
export async function update(job: Job, live: LiveObject, mark: Mark, previewed?: FieldChange[]): Promise<Converged> {
  try {
    if (job.pass.dryRun) {
      const fields = previewed ?? (await preview(job, live, mark));
      return fields.length > 0
        ? { change: { action: 'updated', fields } }
        : { record: recordOf(job, live, mark.origin) };
    }
    const applied = await write(job, bodyOver(job, live, mark), mark, live);
    const changed = applied.metadata.resourceVersion !== live.metadata.resourceVersion;
    return { change: changed ? { action: 'updated' } : undefined, record: recordOf(job, applied, mark.origin) };
  } catch (error) {
    if (!isImmutable(error) || job.wish.manifest.metadata.annotations?.[ANNOTATIONS.recreate] !== 'true') throw error;
    return recreate(job, live, mark);
  }
}

/** For `once` mode, which leaves the content as it is. */
export async function updateMark(job: Job, live: LiveObject, mark: Mark): Promise<Converged> {
  const { pass, resource } = job;
  const change = { action: 'updated' } as const;
  if (pass.dryRun) return { change };
  const { metadata } = withMark({ ...refOf(live) }, mark);
  const marked = await pass.client.patch(resource, live, {
    metadata: { ...metadata, resourceVersion: live.metadata.resourceVersion },
  });
  return { change, record: { ...recordOf(job, marked, mark.origin), wanted: '' } };
}

async function recreate(job: Job, live: LiveObject, mark: Mark): Promise<Converged> {
  const { pass, resource } = job;
  const { keep, uid, resourceVersion } = sightingOf(live, pass.identity);
  if (mark.origin !== 'created' || keep || isProtected(live)) {
    throw new Error('the change touches an immutable field, and only you may delete this object; do so to go on');
  }
  const change = { action: 'updated', note: 'recreated' } as const;
  if (pass.dryRun) return { change };
  if (!(await pass.mayDelete())) throw new WaitingError('it must be recreated, which the next pass will do');
  await pass.client.delete(resource, live, { uid, resourceVersion });
  return { ...(await create(job)), change };
}
