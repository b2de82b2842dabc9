import { describe } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import type { LiveMetadata } from '../live/snapshot.ts';
import { isBinding, isProtected } from '../object/kinds.ts';
import { isMarkedBy } from '../object/marks.ts';
import type { Evidence, PruneOptions, Unwanted } from './candidates.ts';
import { isMassDelete } from './rules.ts';

/** Removals that wait for `--allow-mass-delete`, by UID. */
export interface Held {
  uids: Set<string>;
  reason: string;
  /** Whether it is their number that holds them. */
  isMassDelete?: boolean;
}

const ADVICE = 'check them with "kubestamp plan", then confirm with "kubestamp sync --allow-mass-delete"';

/**
 * Which of the removals that nobody has asked for by name are held. It comes out the same with no state, because what
 * was created during an earlier hold is marked as provisional, and counts for nothing here.
 */
export function heldAmong(context: Context & PruneOptions, evidence: Evidence, removals: Unwanted[]): Held | undefined {
  if (removals.length === 0) return undefined;
  const { identity, ledger } = context;
  const uidsOf = (some: Unwanted[]): Set<string> => new Set(some.map(({ object }) => object.uid));
  const isEstablished = ({ mark }: LiveMetadata): boolean =>
    mark !== undefined && isMarkedBy(mark, identity) && !mark.provisional;
  // Emptying a binding takes away as much as deleting it.
  const isDestructive = (object: LiveMetadata, provenance?: string): boolean =>
    !isProtected(object) && (provenance === 'created' || isBinding(object));

  const deletions = removals.filter(({ object, provenance }) => isDestructive(object, provenance));
  const doomed = uidsOf(deletions);
  const others = [...evidence.snapshot.objects.values()].filter(
    (object) => !doomed.has(object.uid) && isEstablished(object) && isDestructive(object, object.mark?.provenance),
  );
  const prunable = deletions.length + others.length;
  if (isMassDelete(deletions.length, prunable, ledger.has('massDeleteHeld'))) {
    const reason = `mass delete blocked: ${deletions.length} of ${prunable} prunable objects would go; ${ADVICE}`;
    return { uids: uidsOf(removals), reason, isMassDelete: true };
  }

  // Another workspace of the same name makes objects that bear our name, and that we neither want nor have on record.
  const hasOwnObjects = evidence.resolved.objects.some(
    ({ listed, agreeing }) =>
      listed && isEstablished(listed) && agreeing.some(({ run }) => run.owner.id === listed.mark?.owner),
  );
  const recorded = ledger.summaries.flatMap(({ objects }) => objects);
  const profiles = new Set(recorded.map(({ profile }) => profile));
  const hasHistory = hasOwnObjects || removals.some(({ object, isOnRecord }) => isOnRecord && isEstablished(object));
  const strangers = removals.filter(
    ({ object, profile, isOnRecord }) =>
      !isOnRecord &&
      (!hasHistory || object.mark?.provisional || !(context.hasProfile(profile) || profiles.has(profile))),
  );
  const [example] = strangers.map(({ object }) => describe(object)).sort();
  if (!example) return undefined;
  const reason =
    `mass delete blocked: ${example}${strangers.length > 1 ? ` and ${strangers.length - 1} more` : ''} would go, with our name "${identity.installation}" but no record here. ` +
    `If another workspace has that name too, give the newer one a "name" of its own; if not, ${ADVICE}`;
  return { uids: uidsOf(strangers), reason };
}
