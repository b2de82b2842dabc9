import type { Cause, ProjectChange, StoredProject } from '../../state/projects.ts';
import type { IsHidden } from '../../workspace/hidden-values.ts';
import type { Project } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';
import { masked } from '../history/changes.ts';
import { hiddenNow, projectEntries } from '../history/projects.ts';

/** Who made a change. `name` is the event's source, the API's caller, or the local user or AWS identity. */
export interface Author {
  via: 'event' | 'api' | 'command';
  name: string;
}

export interface ChangeRequest {
  id: string;
  cause: Cause;
  by: Author;
  /** An event's, by which it takes its place among the other changes. Any other change follows what is stored. */
  time?: number;
  /** If the caller has read it already. */
  isHidden?: IsHidden;
  /** The caller has more urgent work, and calls `moveToHistory` after that. */
  leavesHistoryPending?: boolean;
}

const VIA = { event: ' (event)', api: ' (API)', command: '' };

/**
 * Where events, the API and the command line all store a change to a project. `make` gets the very project that its
 * result replaces, and is called again if someone else writes in between. It refuses the change by throwing.
 */
export async function changeProject(
  fleet: Fleet,
  request: ChangeRequest,
  make: (before: StoredProject | undefined) => Omit<Project, 'origin'>,
): Promise<ProjectChange> {
  const by = `${request.by.name}${VIA[request.by.via]}`;
  const isHidden = request.isHidden ?? (await hiddenNow(fleet));
  const change = await fleet.projects.change(
    request,
    (before) => ({ ...make(before), origin: 'table' }),
    (before, after) => projectEntries(before, after, { at: Date.now(), by }).map((entry) => masked(entry, isHidden)),
  );
  if (!request.leavesHistoryPending) await fleet.projects.moveToHistory(request.id);
  return change;
}
