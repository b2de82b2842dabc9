import type { Resource } from '../kube/discovery.ts';
import type { LiveObject } from '../kube/manifest.ts';
import type { AppliedObject, Drift, Origin } from '../state/summary.ts';
import type { Pass } from './context.ts';
import type { Target } from './desired/resolve.ts';
import { contentOf } from './object/content.ts';
import { additionsTo, isManagedBy } from './object/managed-fields.ts';
import { fieldManagerOf } from './object/marks.ts';
import { hasReadinessRule, type ReadyCheck } from './object/readiness.ts';
import type { Change } from './result.ts';

/** The task of converging one target. */
export interface Job extends Target {
  pass: Pass;
  resource: Resource;
  isReady: ReadyCheck;
  /** This pass has just created its namespace, so that nothing there can be anyone else's. */
  inFreshNamespace: boolean;
  inFlyteNamespace: boolean;
}

export interface Converged {
  change?: Pick<Change, 'action' | 'fields' | 'note'>;
  /** The object as the ledger should now have it. None if it is not ours, or if what is on record still stands. */
  record?: AppliedObject;
  drift?: Drift;
  /** Whether it came from Flyte's controller. */
  flyte?: boolean;
}

const MOST_ADDITIONS_RECORDED = 10;

/** The ledger's entry for a live object that is as it should be. It may be the cached one, brought up to date. */
export function recordOf({ pass, wish, recorded, isReady }: Job, live: LiveObject, origin: Origin): AppliedObject {
  const { name, namespace, uid, resourceVersion } = live.metadata;
  const additions = additionsTo(live, fieldManagerOf(pass.identity)).slice(0, MOST_ADDITIONS_RECORDED);
  const isSame = recorded?.uid === uid && recorded.wanted === wish.digest;
  // Once ready, ready until it is changed: a restart of one Deployment should not hold back all that depends on it.
  const wasReady = isSame && recorded.ready && (wish.readiness !== undefined || hasReadinessRule(live));
  const ready = wasReady || isReady(live);
  const record: AppliedObject = {
    apiVersion: live.apiVersion,
    kind: live.kind,
    metadata: { name, namespace },
    profile: wish.step.profile,
    feature: wish.step.feature,
    origin,
    wanted: wish.digest,
    uid,
    resourceVersion,
    content: fingerprintOf(pass, live),
    ready,
    awaited: (pass.awaitReady && !ready && (!isSame || recorded.awaited)) || undefined,
    additions: additions.length > 0 ? additions.map((addition) => pass.redactor.mask(addition)) : undefined,
    repairs: recorded?.repairs,
  };
  // A status can change every minute. A new version alone is kept in memory, and stored along with the next real change.
  const onlyStatus =
    live.status && recorded && JSON.stringify({ ...recorded, resourceVersion }) === JSON.stringify(record);
  return onlyStatus ? Object.assign(recorded, { resourceVersion }) : record;
}

export function fingerprintOf(pass: Pick<Pass, 'digest' | 'identity'>, live: LiveObject): string {
  return pass.digest([contentOf(live), isManagedBy(live, fieldManagerOf(pass.identity))]);
}
