import { type OwnerResult, objectOf } from '../../engine/result.ts';
import { isTroubled } from './health.ts';

/** What is known about an owner that is in trouble under a new revision. */
export interface Evidence {
  /** Who describes it: a per-cluster profile, a project in the workspace or from outside, or a tenant's resource. */
  author: 'platform' | 'workspace' | 'sender' | 'resource';
  /** Whether its project's file has a slip, or its project breaks a rule, so that nothing was rendered for it. */
  isRefused?: boolean;
  /** Whether the revision changes `controllers`, which is all of the workspace that goes into a resource's children. */
  hasNewSettings: boolean;
  /** How the owners of its source have fared, itself among them. */
  peers: { fine: number; waiting: number; failed: number };
  /** Whether the pass wrote an object of this one's kind and name in another namespace. */
  isTakenElsewhere(key: string): boolean;
  /** The keys of its objects that a rollout has changed and waits for, and of those that someone keeps changing. */
  awaited: string[];
  contested: string[];
  /** How its project, or the resources, fare today in a dry run of the last good revision. */
  trial: OwnerResult[] | 'not run' | 'impossible';
}

/** `unknown`: it takes a trial. */
export interface Blame {
  on: 'revision' | 'tenant' | 'unknown';
  reason: string;
}

/** Whether a suspect's trouble is the revision's doing, or would be there under any. In doubt it is the revision's. */
export function blameFor(owner: OwnerResult, evidence: Evidence): Blame {
  const { author, peers, trial } = evidence;
  const tenant = (reason: string): Blame => ({ on: 'tenant', reason });
  const revision = (reason: string): Blame => ({ on: 'revision', reason });
  const causes = owner.causes.filter((cause) => cause.startsWith(owner.state));
  const hasPeer = peers.fine + (owner.state === 'failed' ? peers.waiting : 0) > 0;
  if (author === 'platform') return revision('no tenant has a hand in it');
  if (evidence.isRefused && hasPeer) return tenant('its project is refused, and others are served');
  if (author === 'resource') {
    if (!evidence.hasNewSettings) return tenant('the revision changes nothing about its children');
    const isBackingOff = owner.state === 'failed' && !owner.phase;
    if (owner.isInvalid || !(isBackingOff || causes.some(objectOf))) return tenant('the resource itself is at fault');
  }
  // A trial does not prune, so there too only the other tenants can tell.
  const isObstructed = (cause: string): boolean =>
    cause.endsWith(' prune')
      ? hasPeer
      : owner.obstructed?.includes(cause) === true && evidence.isTakenElsewhere(objectOf(cause));
  if (causes.length > 0 && causes.every(isObstructed))
    return tenant('its namespace is in the way of what works for others');

  if (trial === 'not run') return { on: 'unknown', reason: 'it may fare no better under the last good revision' };
  const then = trial === 'impossible' ? undefined : trial.find(({ id }) => id === owner.id);
  if (then) {
    if (!recursIn(then, owner, evidence, isObstructed)) return revision('it fares better under the last good revision');
    // The last good revision may have lost a secret since, and a Pod that we replace takes a while to end.
    const isSame = wordingOf(then) === wordingOf(owner) && !causes.some((cause) => cause.startsWith('waiting Pod/'));
    return isSame || hasPeer ? tenant('it fares no better under the last good revision') : revision('none is healthy');
  }
  if (author === 'resource' && hasPeer) return tenant('the same settings serve others');
  if (author === 'sender' && trial === 'impossible' && peers.fine > peers.failed + peers.waiting)
    return tenant('most tenants are healthy');
  if (author === 'sender' && hasPeer && trial !== 'impossible' && trial.length > 0 && trial.every(isTroubled))
    return tenant('its project fares no better in the domains of the last good revision');
  return revision('nothing shows that it would fail without it');
}

/** Whether all that is wrong with the owner is wrong under the last good revision too, or only waits behind what is. */
function recursIn(
  then: OwnerResult,
  owner: OwnerResult,
  { awaited, contested }: Evidence,
  isObstructed: (cause: string) => boolean,
): boolean {
  const { state, causes } = owner;
  const own = causes.filter((cause) => cause.startsWith(state));
  const isAwaited = (cause: string): boolean => awaited.includes(objectOf(cause));
  const isOld = (cause: string): boolean =>
    // An object that the revision has changed may only refuse to be changed back.
    (then.causes.includes(cause) && (!isAwaited(cause) || wordingOf(then) === wordingOf(owner))) ||
    isObstructed(cause) ||
    (state === 'waiting' && contested.includes(objectOf(cause)) && !isAwaited(cause));
  return own.some(isOld) && own.every((cause) => isOld(cause) || (state === 'waiting' && !isAwaited(cause)));
}

/** Without the places in the workspace, which any edit can move. */
function wordingOf({ message = '' }: OwnerResult): string {
  return message.replace(/[^\s(]+:\d+/g, '');
}
