import { warningsAmong } from '../../engine/result.ts';
import { describe } from '../../kube/manifest.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';
import type { ClusterStatus } from '../../state/cluster-status.ts';
import type { ResourceSummary } from '../../state/summary.ts';
import { type ClusterRow, type FleetStatus, type OwnerRow, STATES, stateCountsOf } from './model.ts';

/** All that is stored about one cluster. */
export interface ClusterFacts {
  cluster: string;
  paused: boolean;
  /** The one that it should be on. */
  revision: string;
  status?: ClusterStatus;
  /** Why it is kept from that revision, and since when. */
  hold?: { message: string; since: number };
  summaries: ResourceSummary[];
  /** The owners that the workspace gives it. */
  expected: string[];
}

export interface Clock {
  now: number;
  staleAfterMs: number;
}

export type ClusterRows = Pick<FleetStatus, 'owners' | 'contested' | 'drifts' | 'additions' | 'warnings'> & {
  row: ClusterRow;
};

type Condition = Pick<ClusterRow, 'state' | 'message' | 'since'>;

/** An object that was repaired and has stayed so for this long is at peace. */
const CONTESTED_FOR_MS = 15 * 60_000;

export function rowsOf(facts: ClusterFacts, clock: Clock): ClusterRows {
  const { cluster, status, summaries, expected } = facts;
  const condition = conditionOf(facts, clock);
  const recorded = new Set(summaries.map(({ owner }) => owner));
  const unreached = expected.filter((owner) => !recorded.has(owner));
  const owners = [
    ...summaries.map((summary) => ownerRow(facts, summary, condition, clock)),
    ...unreached.map((owner): OwnerRow => ({ cluster, owner, ...tenantOf(owner), state: 'not reached', objects: 0 })),
  ];
  const counts = stateCountsOf(owners);
  const worst = STATES.find((state) => state !== 'kept' && counts[state]);
  const isBehind = (facts.hold || status?.revision !== facts.revision) && (worst ?? 'in sync') === 'in sync';
  return {
    row: {
      cluster,
      ...(!facts.paused && facts.hold),
      ...(condition ?? { state: isBehind ? 'behind' : (worst ?? 'in sync') }),
      revision: status?.revision,
      checkedAt: status?.completedAt,
      counts,
      orphanCount: status?.orphanCount ?? 0,
    },
    owners,
    warnings: warningsAmong(summaries.flatMap(({ objects }) => objects)).map((text) => `cluster ${cluster}: ${text}`),
    contested: summaries.flatMap((summary) =>
      contestedIn(summary, clock.now).map((drift) => ({ cluster, owner: summary.owner, ...drift })),
    ),
    drifts: summaries.flatMap(({ owner, drifts }) => drifts.map((drift) => ({ cluster, owner, ...drift }))),
    additions: summaries.flatMap(({ owner, objects }) =>
      objects.flatMap((each) =>
        each.additions ? [{ cluster, owner, object: describe(each), fields: each.additions }] : [],
      ),
    ),
  };
}

/** Nothing if the cluster as a whole is well. */
function conditionOf({ paused, status }: ClusterFacts, { now, staleAfterMs }: Clock): Condition | undefined {
  if (paused) return { state: 'paused' };
  if (!status) return { state: 'not reached' };
  const { at, completedAt, problems, problemsSince } = status;
  const failure = problems.length > 0 ? { message: problems.join('\n'), since: problemsSince } : undefined;
  if (failure && completedAt !== at) return { state: 'down', ...failure };
  const since = completedAt ?? at;
  if (now - since > staleAfterMs) {
    const message = ['no whole pass lately; "kubestamp run" or a stack keeps checking', ...problems].join('\n');
    return { state: 'stale', since, message };
  }
  return failure && { state: 'failed', ...failure };
}

function ownerRow(
  { cluster, status }: ClusterFacts,
  { owner, state, since, message, objects }: ResourceSummary,
  condition: Condition | undefined,
  { now, staleAfterMs }: Clock,
): OwnerRow {
  const row = { cluster, owner, ...tenantOf(owner), since, message, objects: objects.length };
  if (state !== 'ready') return { ...row, state };
  // A narrowed pass or a project's event leaves no status, yet may have seen this owner since.
  const isSeenLately = since > (status?.at ?? 0) && now - since <= staleAfterMs;
  if (!condition || condition.state === 'failed' || isSeenLately) return { ...row, state: 'in sync' };
  const doubt = status ? `the cluster is ${condition.state}` : 'no whole pass has run';
  return { ...row, state: 'unknown', since: condition.since, message: `in sync when last seen, but ${doubt}` };
}

function contestedIn({ drifts, state }: ResourceSummary, now: number): ResourceSummary['drifts'] {
  return drifts.filter(
    (drift) =>
      drift.handling === 'contested' &&
      drift === drifts.find(({ object }) => object === drift.object) &&
      (state === 'waiting' || now - drift.at < CONTESTED_FOR_MS),
  );
}
