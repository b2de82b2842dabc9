import { hash } from 'node:crypto';
import type { OwnerResult, PassResult } from '../../engine/result.ts';
import type { ClusterStatus } from '../../state/cluster-status.ts';

const MOST_ORPHANS_KEPT = 20;

export function isTroubled({ state }: OwnerResult): boolean {
  return state === 'failed' || state === 'waiting';
}

/** A cluster's status after a whole pass, with whether that has proven the revision. */
export function statusAfter(
  before: ClusterStatus | undefined,
  pass: Pick<ClusterStatus, 'cluster' | 'epoch' | 'revision' | 'at' | 'durationMs'>,
  result: PassResult,
): ClusterStatus {
  const { counts, problems, orphans, owners, ending } = result;
  const excused = (before?.revision === pass.revision ? undefined : before?.background) ?? before?.excused ?? [];
  const obstacle = before?.proven === pass.revision ? undefined : obstacleIn(result, excused);
  const isComplete = ending === 'complete';
  const troubled = owners.filter(isTroubled);
  const troubles = troubled.flatMap((owner) => troublesOf(owner, excused));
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
    background: isComplete && !proven && troubled.length < owners.length / 2 ? troubles : undefined,
    obstacle,
  };
}

/** Why a pass does not show its revision to be healthy, if it does not. */
function obstacleIn({ problems, owners, ending }: PassResult, excused: string[]): ClusterStatus['obstacle'] {
  const [problem] = problems;
  if (problem) return { state: 'failed', message: problem };
  const pardoned = new Set(excused);
  const isExcused = (owner: OwnerResult): boolean =>
    troublesOf(owner, excused).every((trouble) => pardoned.has(trouble)) ||
    // 0.1.0 stored a digest of the wording, which stands until a pass has proven a revision.
    pardoned.has(digestOf(`${owner.id} ${owner.message?.replace(/:\d+/g, '') ?? ''}`));
  const troubled = owners.filter((owner) => isTroubled(owner) && !isExcused(owner));
  const worst = troubled.find(({ state }) => state === 'failed') ?? troubled[0];
  if (worst)
    return { state: worst.state === 'failed' ? 'failed' : 'waiting', message: `${worst.id}: ${worst.message}` };
  return ending === 'complete' ? undefined : { state: 'waiting', message: 'the pass is not finished' };
}

/** What is wrong with an owner, however it is worded. What waits behind its failure is no trouble of its own. */
function troublesOf({ id, state, phase, causes }: OwnerResult, known: string[]): string[] {
  const prefix = `${digestOf(id)}.`;
  // An owner that is backing off was not tried, so it still has the troubles that it had.
  const kept = state === 'failed' && !phase ? known.filter((trouble) => trouble.startsWith(prefix)) : [];
  const own = causes.filter((cause) => cause.startsWith(state));
  return kept.length > 0 ? kept : (own.length > 0 ? own : [state]).map((cause) => prefix + digestOf(cause));
}

function digestOf(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 11);
}
