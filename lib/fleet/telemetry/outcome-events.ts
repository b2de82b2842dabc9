import type { PassResult } from '../../engine/result.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';
import type { Drift } from '../../state/summary.ts';

interface Subject {
  cluster: string;
  /** None if the whole cluster is concerned. */
  owner?: string;
  project?: string;
  domain?: string;
}

export type OutcomeEvent =
  | { type: 'Tenant Ready'; detail: Subject }
  | { type: 'Sync Failed'; detail: Subject & { message: string } }
  | { type: 'Drift Detected'; detail: Subject & { drifts: Drift[] } };

/** Events tell of changes of state only. `hadProblems` says whether the cluster as a whole was failing already. */
export function outcomeEventsOf(
  cluster: string,
  { owners, problems }: PassResult,
  hadProblems: boolean,
): OutcomeEvent[] {
  const events: OutcomeEvent[] = [];
  if (problems.length > 0 && !hadProblems)
    events.push({ type: 'Sync Failed', detail: { cluster, message: problems.join('\n') } });
  for (const { id, state, message = '', transitioned, drifts } of owners) {
    if (!transitioned && drifts.length === 0) continue;
    const tenant = tenantOf(id);
    const subject = { cluster, owner: id, ...tenant };
    if (drifts.length > 0) events.push({ type: 'Drift Detected', detail: { ...subject, drifts } });
    if (transitioned && state === 'failed') events.push({ type: 'Sync Failed', detail: { ...subject, message } });
    if (transitioned && state === 'ready' && tenant) events.push({ type: 'Tenant Ready', detail: subject });
  }
  return events;
}
