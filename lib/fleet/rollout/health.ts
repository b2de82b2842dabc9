import { hash } from 'node:crypto';
import type { OwnerResult, PassResult } from '../../engine/result.ts';
import type { ClusterStatus } from '../../state/cluster-status.ts';

const MOST_ORPHANS_KEPT = 20;

export function isTroubled({ state }: OwnerResult): boolean {
  return state === 'failed' || state === 'waiting';
}

/** Why a pass does not show its revision to be healthy, if it does not. */
function obstacleIn({ problems, owners, ending }: PassResult, excused: string[] = []): ClusterStatus['obstacle'] {
  const [problem] = problems;
  if (problem) return { state: 'failed', message: problem };
  const pardoned = new Set(excused);
  const troubled = owners.filter((owner) => isTroubled(owner) && !pardoned.has(troubleOf(owner)));
  const worst = troubled.find(({ state }) => state === 'failed') ?? troubled[0];
  if (worst)
    return { state: worst.state === 'failed' ? 'failed' : 'waiting', message: `${worst.id}: ${worst.message}` };
  return ending === 'complete' ? undefined : { state: 'waiting', message: 'the pass is not finished' };
}

export function statusAfter(
  before: ClusterStatus | undefined,
  pass: Pick<ClusterStatus, 'cluster' | 'epoch' | 'revision' | 'at' | 'durationMs'>,
  result: PassResult,
): ClusterStatus {
  const { counts, problems, orphans, owners, ending } = result;
  const excused = (before?.revision === pass.revision ? undefined : before?.background) ?? before?.excused ?? [];
  const obstacle = before?.proven === pass.revision ? undefined : obstacleIn(result, excused);
  const isComplete = ending === 'complete';
  const troubles = owners.filter(isTroubled).map(troubleOf);
  const proven = obstacle ? before?.proven : pass.revision;
  return {
    ...pass,
    completedAt: isComplete ? pass.at : before?.completedAt,
    counts,
    problems,
    problemsSince: problems.length > 0 ? (before?.problemsSince ?? pass.at) : undefined,
    orphans: isComplete ? orphans.slice(0, MOST_ORPHANS_KEPT) : (before?.orphans ?? []),
    orphanCount: isComplete ? orphans.length : (before?.orphanCount ?? 0),
    proven,
    excused: isComplete && !obstacle ? troubles : excused,
    background: isComplete && !proven && troubles.length < owners.length / 2 ? troubles : undefined,
    obstacle,
  };
}

/** An owner is excused only for the very trouble that it had, so that a revision which breaks it anew is still stopped. */
function troubleOf({ id, message = '' }: OwnerResult): string {
  const withoutLineNumbers = message.replace(/:\d+/g, '');
  return hash('sha256', `${id} ${withoutLineNumbers}`, 'base64url').slice(0, 11);
}
