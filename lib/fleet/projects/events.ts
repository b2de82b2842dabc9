import * as z from 'zod';
import { InputError } from '../../base/errors.ts';
import type { Cause, ProjectStore } from '../../state/projects.ts';
import { check } from '../../workspace/issues.ts';
import { parseOutsideProject } from '../../workspace/project.ts';
import type { Config } from '../../workspace/schema.ts';

export interface RecordedEvent {
  project: string;
  /** The event's, in epoch milliseconds. */
  time: number;
  /** `superseded`: a newer change is stored. */
  outcome: 'stored' | 'archived' | 'superseded' | 'left to Flyte';
}

const CAUSES = {
  'Project Created': 'created',
  'Project Updated': 'updated',
  'Project Archived': 'archived',
} as const satisfies Record<string, Cause>;

/** An event from further ahead would outrank every real one until its time came. */
const CLOCK_SKEW_MS = 60_000;

const eventSchema = z.object({
  'detail-type': z.enum(['Project Created', 'Project Updated', 'Project Archived']),
  time: z.iso.datetime({ offset: true, error: 'must be a time such as 2030-01-31T12:00:00Z' }),
  detail: z.looseObject({}),
});

/**
 * Stores what a project event says, or throws an InputError. Before the first publish there is no `config`, and only
 * the event's shape is checked: its values are checked when they are rendered.
 */
export async function recordProjectEvent(
  projects: ProjectStore,
  config: Config | undefined,
  event: unknown,
): Promise<RecordedEvent> {
  const { cause, time, detail } = parseEvent(event);
  const sent = parseOutsideProject(cause === 'archived' ? { id: detail.id } : detail, config);
  if (config?.projects[sent.id]) {
    throw new InputError(`project ${sent.id} is in kubestamp.yaml, so no event can change it; change it there`);
  }
  const about = { project: sent.id, time };
  const stored = await projects.get(sent.id);
  if (stored?.origin === 'flyte' && config?.flyte) return { ...about, outcome: 'left to Flyte' };

  const project = cause === 'archived' ? { ...(stored ?? sent), archived: true } : sent;
  const isNewest = await projects.put({ ...project, origin: 'table', version: time }, cause);
  if (!isNewest) return { ...about, outcome: 'superseded' };
  return { ...about, outcome: project.archived ? 'archived' : 'stored' };
}

function parseEvent(event: unknown): { cause: Cause; time: number; detail: Record<string, unknown> } {
  const result = check(eventSchema, event);
  if ('problems' in result) {
    throw new InputError(`invalid project event: ${result.problems.map(({ message }) => message).join('; ')}`);
  }
  const { 'detail-type': type, time: text, detail } = result.data;
  const time = Date.parse(text);
  if (time > Date.now() + CLOCK_SKEW_MS) {
    throw new InputError(
      `invalid project event: its time, ${new Date(time).toISOString()}, is in the future; check the sender's clock`,
    );
  }
  return { cause: CAUSES[type], time, detail };
}
