import type { Origin } from '../state/summary.ts';
import type { Pass } from './context.ts';
import type { Target } from './desired/resolve.ts';
import { isClosed } from './object/kinds.ts';
import { isMarkedBy, MARK_FORMAT, type Mark } from './object/marks.ts';

/** The mark that the target should carry, given the one it has. */
export function markFor(pass: Pass, { wish, wishes, dissenters }: Target, origin: Origin, present?: Mark): Mark {
  // An owner that is archived, failing or outvoted still has a stake, and after a loss of state only the mark shows it.
  const hasStake = present && (pass.progressOf(present.owner) !== 'rendered' || dissenters?.includes(present.owner));
  const holder = hasStake ? present : undefined;
  return {
    format: MARK_FORMAT,
    installation: pass.identity.installation,
    stack: pass.identity.stack,
    origin,
    cluster: present?.cluster ?? pass.cluster,
    owner: holder?.owner ?? wish.work.owner.id,
    profile: holder?.profile ?? wish.step.profile,
    exclusive: holder?.exclusive ?? wish.claim?.use === 'exclusive',
    sensitive: wishes.some(({ sensitive }) => sensitive),
    flyte: present?.flyte ?? false,
    closed:
      origin === 'adopted' && (present?.origin === 'created' || present?.closed === true) && isClosed(wish.manifest),
  };
}

/** In report mode any mark of ours will do, since none can be written. */
export function hasCurrentMark(pass: Pass, target: Target, mark: Mark | undefined): boolean {
  if (!mark || target.wish.step.mode === 'report') return mark !== undefined;
  const due = markFor(pass, target, mark.origin, mark);
  const isSame = due.owner === mark.owner && due.profile === mark.profile && due.exclusive === mark.exclusive;
  return isSame && due.sensitive === mark.sensitive && isMarkedBy(mark, pass.identity);
}
