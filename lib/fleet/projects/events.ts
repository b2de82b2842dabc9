import { hash } from 'node:crypto';
import * as z from 'zod';
import { InputError } from '../../base/errors.ts';
import { AnswerStore } from '../../state/answers.ts';
import type { Cause } from '../../state/projects.ts';
import { check } from '../../workspace/issues.ts';
import type { Workspace } from '../../workspace/load.ts';
import { ProjectRefusal, requestId } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';
import { type ProvisionRequest, provisionsOf } from '../requests.ts';
import { causesOf, ProjectConflict, type Submitted, submitProject } from './submit.ts';

export interface TakenEvent {
  project?: string;
  outcome: 'stored' | 'archived' | 'superseded' | 'refused';
  /** Why it was refused. */
  message?: string;
  /** A duplicate is provisioned too: the first delivery may have died before it asked for that. */
  provisions: ProvisionRequest[];
}

type Verdict = { message?: string } & Record<string, unknown>;

const CAUSES = {
  'Project Created': 'created',
  'Project Updated': 'updated',
  'Project Archived': 'archived',
} as const satisfies Record<string, Cause>;

/** An event from further ahead would outrank every real one until its time came. */
const CLOCK_SKEW_MS = 60_000;

const eventSchema = z.object({
  'detail-type': z.enum(['Project Created', 'Project Updated', 'Project Archived']),
  time: z.iso
    .datetime({ offset: true, error: 'must be a time such as 2030-01-31T12:00:00Z' })
    .transform(Date.parse)
    .refine((time) => time <= Date.now() + CLOCK_SKEW_MS, "is in the future; check the sender's clock"),
  source: z.string().default('unknown'),
  detail: z.looseObject({ id: z.string(), requestId }),
});

/** What can be told of any event, however malformed, so that its sender can match the answer to it. */
const shortText = z.string().max(128).optional().catch(undefined);
const addressSchema = z
  .object({
    id: shortText,
    detail: z.object({ id: shortText, requestId: requestId.catch(undefined) }).catch({}),
  })
  .catch({ detail: {} });

/**
 * Stores what a project event says, and answers it or notes that an answer is owed. It throws only when the table or the
 * bus fails, and can then be called again. The change's history is left pending.
 */
export async function takeProjectEvent(fleet: Fleet, event: unknown): Promise<TakenEvent> {
  const { table, announce, revisions } = fleet.services;
  const rollout = await fleet.rollout.get();
  const workspace = rollout && (await revisions.get(rollout.current.revision));
  const { id: eventId, detail: sent } = addressSchema.parse(event);
  const id = hash('sha256', JSON.stringify([event])).slice(0, 32);
  const subject = { id, eventId, requestId: sent.requestId ?? undefined, project: sent.id };
  const answered = async (outcome: TakenEvent['outcome'], type: string, fields: Verdict): Promise<TakenEvent> => {
    await announce?.([{ type, detail: { ...subject, at: Date.now(), ...fields } }]);
    return { project: subject.project, outcome, message: fields.message, provisions: [] };
  };

  const result = await store(fleet, workspace, event).catch((error) => {
    if (error instanceof InputError) return error;
    throw error;
  });
  if (result instanceof InputError) {
    const reason = result instanceof ProjectConflict ? 'conflict' : 'invalid';
    const refusal = { reason, message: result.message, causes: causesOf(result) };
    return answered('refused', 'Project Refused', refusal);
  }
  const { outcome, project, time } = result;
  if (outcome === 'superseded') {
    const refusal = { reason: outcome, message: `a newer change to project ${project.id} is stored` };
    return answered(outcome, 'Project Refused', refusal);
  }
  if (project.archived) return answered('archived', 'Project Ready', { state: 'archived', tenants: [] });

  const provisions = workspace ? provisionsOf(project, rollout, workspace.config, time) : [];
  const owed = { subject: { ...subject, project: project.id }, version: project.version ?? time, since: Date.now() };
  await new AnswerStore(table).add(
    owed,
    provisions.map(({ cluster }) => cluster),
  );
  return { project: project.id, outcome: 'stored', provisions };
}

async function store(
  fleet: Fleet,
  workspace: Workspace | undefined,
  event: unknown,
): Promise<Submitted & { time: number }> {
  const result = check(eventSchema, event);
  if ('problems' in result) throw new ProjectRefusal('invalid project event', result.problems);
  const { 'detail-type': type, time, source } = result.data;
  const { requestId: _, ...detail } = result.data.detail;
  const cause = CAUSES[type];
  const request = {
    id: detail.id,
    cause,
    time,
    by: { via: 'event', name: source },
    leavesHistoryPending: true,
  } as const;
  const submission = cause === 'archived' ? request : { ...request, detail: () => detail };
  return { ...(await submitProject(fleet, workspace, submission)), time };
}
