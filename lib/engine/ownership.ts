import { matchesGlob } from 'node:path/posix';
import { NewerFormatError } from '../base/errors.ts';
import { describe, isNamespace, type LiveObject, type Manifest, type ObjectRef } from '../kube/manifest.ts';
import { type AppliedObject, familyOf, type Origin } from '../state/summary.ts';
import type { Sighting } from './live/snapshot.ts';
import { ANNOTATIONS } from './object/annotations.ts';
import { isDefaultAccount } from './object/kinds.ts';
import { writersOf } from './object/managed-fields.ts';
import { type Identity, MARK_FORMAT, type Mark } from './object/marks.ts';
import type { NamespaceClaim } from './source.ts';
import type { Work } from './work.ts';

export type Ownership =
  | { verdict: 'ours'; origin: Origin; flyte: boolean }
  /** Not ours yet, and we may make it so. */
  | { verdict: 'take'; origin: Origin; flyte: boolean }
  | { verdict: 'refuse'; reason: string };

export interface Evidence {
  live: LiveObject;
  sighting: Sighting;
  recorded?: AppliedObject;
  wanted: Manifest;
  identity: Identity;
  adoptNamespaces: string[];
  inFlyteNamespace: boolean;
}

/** Whether we may write to an object that exists. */
export function ownershipOf(evidence: Evidence): Ownership {
  const { live, sighting, recorded, identity } = evidence;
  const rival = sighting.mark && rivalIn(sighting.mark, identity);
  if (rival) return { verdict: 'refuse', reason: rival };
  const origin = originOf(sighting, recorded);
  if (origin) return { verdict: 'ours', origin, flyte: sighting.mark?.flyte ?? false };

  const writers = writersOf(live);
  // An object that is only a name, as a ServiceAccount can be, has no field by which to tell who made it.
  const flyte = writers.startsWith('flyte') || (writers === 'nobody' && evidence.inFlyteNamespace);
  if (writers === 'flyte' && !isDefaultAccount(live)) return { verdict: 'take', origin: 'created', flyte };
  if (flyte || mayAdopt(evidence)) return { verdict: 'take', origin: 'adopted', flyte };
  return {
    verdict: 'refuse',
    reason:
      'it exists and kubestamp did not make it; to take it over, list its namespace under adoptNamespaces ' +
      `or annotate its template with ${ANNOTATIONS.adopt}: "true"`,
  };
}

/** How this very object came to be ours, if it is. The mark, if any, must be known to be this installation's. */
export function originOf(sighting: Sighting, recorded: AppliedObject | undefined): Origin | undefined {
  if (recorded?.uid === sighting.uid) return recorded.origin;
  // With our mark but none of our fields, it may be a copy that someone put in the original's place.
  return sighting.mark && (sighting.managed ? sighting.mark.origin : 'adopted');
}

export function isOwnOf({ owner, summary }: Work, { mark, uid }: Sighting): boolean {
  return mark ? mark.owner === owner.id : (summary?.objects.some((object) => object.uid === uid) ?? false);
}

/** Why an owner may not move into a namespace that `incumbent` has, if it may not. */
export function collisionWith(
  incumbent: { owner: string; exclusive: boolean },
  ownerId: string,
  { use }: NamespaceClaim,
): string | undefined {
  if (use === 'literal' || familyOf(incumbent.owner) === familyOf(ownerId)) return undefined;
  if (use === 'shared' && !incumbent.exclusive) return undefined;
  return `it belongs to ${incumbent.owner}, so ${ownerId} cannot have it; rename one, or change the namespace pattern`;
}

export function describeConflict(object: ObjectRef, ...parties: { owner: string; origin: string }[]): string {
  const names = parties.map(({ owner, origin }) => `${owner} (${origin})`);
  return `${describe(object)}: conflict: ${names.join(' and ')} render it differently`;
}

/** A deployed stack takes over from embedded state, which is how a trial becomes an installation. Never the reverse. */
function rivalIn(mark: Mark, identity: Identity): string | undefined {
  if (mark.format > MARK_FORMAT) return new NewerFormatError('its mark', mark.format, MARK_FORMAT).message;
  if (mark.installation !== identity.installation) {
    return `conflict: it belongs to the installation "${mark.installation}", and this is "${identity.installation}"; if that was this workspace's name, change it back`;
  }
  if (mark.stack === undefined || mark.stack === identity.stack) return undefined;
  return `conflict: it belongs to the deployed stack "${mark.stack}"; use --stage ${mark.stack}`;
}

function mayAdopt({ live, wanted, adoptNamespaces }: Evidence): boolean {
  if (isDefaultAccount(live) || wanted.metadata.annotations?.[ANNOTATIONS.adopt] === 'true') return true;
  const namespace = isNamespace(live) ? live.metadata.name : live.metadata.namespace;
  return namespace !== undefined && adoptNamespaces.some((pattern) => matchesGlob(namespace, pattern));
}
