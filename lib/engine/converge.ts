import { hasStatus, isImmutable, isStale } from '../kube/errors.ts';
import type { LiveObject } from '../kube/manifest.ts';
import { handleDrift } from './drift.ts';
import type { Converged, Job } from './job.ts';
import { sightingOf } from './live/snapshot.ts';
import { maintain, report } from './maintain.ts';
import { markFor } from './marking.ts';
import { create, update, updateMark, updateUnread } from './mutate.ts';
import { ANNOTATIONS } from './object/annotations.ts';
import { isDefaultAccount } from './object/kinds.ts';
import { collisionWith, isOwnOf, ownershipOf } from './ownership.ts';
import { WaitingError } from './source.ts';
import type { Need } from './triage.ts';

const ATTEMPTS = 4;

/** Brings one object to what is wanted. Whenever it turns out not to be as we thought, looks at it again. */
export async function converge(job: Job, need: Need): Promise<Converged> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await (attempt === 1 ? firstAttempt(job, need) : inspect(job));
    } catch (error) {
      // What makes a change invalid may be in the live object, which an unread update has not seen.
      const wasBlind = need === 'update' && attempt === 1 && hasStatus(error, 422);
      if (!(isStale(error) || wasBlind) || attempt === ATTEMPTS) throw explained(error, job);
    }
  }
}

function firstAttempt(job: Job, need: Need): Promise<Converged> {
  if (need === 'create' || job.inFreshNamespace) return supply(job);
  if (need === 'update' && job.recorded) return updateUnread(job, job.recorded);
  return inspect(job, job.live);
}

/** For an object that does not exist. */
async function supply(job: Job): Promise<Converged> {
  if (job.recorded) await job.wish.work.owner.confirm?.();
  const isMissing = job.recorded !== undefined || job.wish.step.mode === 'report';
  return isMissing ? handleDrift(job, undefined, [], () => create(job)) : create(job);
}

async function inspect(job: Job, fetched?: LiveObject): Promise<Converged> {
  const { pass, wish, recorded, inFlyteNamespace } = job;
  const live = fetched ?? (await pass.client.get(job.resource, wish.manifest));
  if (!live) return supply(job);
  const { identity, adoptNamespaces } = pass;
  const sighting = sightingOf(live, identity);
  if (wish.work.owner.neverAdopts && !isOwnOf(wish.work, sighting)) {
    throw new Error('an object of this name exists and belongs to something else; remove it, or choose another name');
  }
  if (sighting.terminating) throw new WaitingError('it is being deleted, and will be made again once it is gone');

  const ownership = ownershipOf({
    live,
    sighting,
    recorded,
    wanted: wish.manifest,
    identity,
    adoptNamespaces,
    inFlyteNamespace,
  });
  if (ownership.verdict !== 'ours' && wish.implicit && wish.claim?.use === 'literal') return {};
  if (ownership.verdict !== 'ours' && wish.step.mode === 'report') return report(job, live);
  if (ownership.verdict === 'refuse') throw new Error(ownership.reason);
  const collision = sighting.mark && wish.claim && collisionWith(sighting.mark, wish.work.owner.id, wish.claim);
  if (collision) throw new Error(collision);

  const { flyte } = ownership;
  const mark = { ...markFor(pass, job, ownership.origin, sighting.mark), flyte };
  if (ownership.verdict === 'ours') return { ...(await maintain(job, live, mark, sighting.mark)), flyte };
  // The default account always exists, so in `once` mode this is its once.
  const take = wish.step.mode === 'once' && !isDefaultAccount(live) ? updateMark : update;
  const { change, record } = await take(job, live, mark);
  return { change: change && { note: mark.origin === 'created' ? 'taken over' : 'adopted', ...change }, record, flyte };
}

function explained(error: unknown, { wish }: Job): unknown {
  if (hasStatus(error, 403) && error.causes.some(({ field }) => field === 'metadata.namespace')) {
    return new WaitingError('its namespace is being deleted', { cause: error });
  }
  if (!hasStatus(error, 422) || !isImmutable(error)) return error;
  // The server's text can quote the old value, which we no longer know and so cannot mask.
  const fields = [...new Set(error.causes.map(({ field }) => field))].join(', ');
  const advice = `annotate the template with ${ANNOTATIONS.recreate}: "true" to have it deleted and created again`;
  return new Error(`${fields} is immutable, and differs in ${wish.origin}; ${advice}`);
}
