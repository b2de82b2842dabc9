import { messageOf, StateError } from '../../base/errors.ts';
import type { HistoryEntry, HistoryQuery } from '../../state/history.ts';
import type { IsHidden } from '../../workspace/hidden-values.ts';
import type { Project } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';
import { hiddenValuesOf } from '../hidden-values.ts';
import { changesBetween, masked } from './changes.ts';

export type Act = Pick<HistoryEntry, 'at' | 'by' | 'revision'>;

/** What is stored, less the values that a template has since come to put into a Secret. */
export async function historyOf(fleet: Fleet, query: HistoryQuery): Promise<HistoryEntry[]> {
  // Read first, since they are moved into the history and never out of it.
  const [pending, isHidden] = await Promise.all([fleet.projects.pendingHistory(query.project), hiddenNow(fleet)]);
  return (await fleet.history.list(query, pending)).map((entry) => masked(entry, isHidden));
}

/** Call it once the projects are stored, with each as it was and as it is. */
export async function recordProjects(
  fleet: Fleet,
  by: string,
  pairs: { before?: Project; after: Project }[],
): Promise<void> {
  const act = { at: Date.now(), by };
  const entries = pairs.flatMap(({ before, after }) => projectEntries(before, after, act));
  if (entries.length > 0) await record(fleet, entries, await hiddenNow(fleet));
}

/** Someone's consent to delete a project's tenants in some domains of one cluster. */
export async function recordConfirmation(
  fleet: Fleet,
  about: Pick<HistoryEntry, 'at' | 'project' | 'cluster'>,
  domains: string[],
  namespaces: boolean,
): Promise<void> {
  const entry = {
    ...about,
    by: await fleet.services.user?.(),
    kind: 'confirmation',
    action: confirmed(namespaces),
  } as const;
  await record(
    fleet,
    domains.map((domain) => ({ ...entry, domain })),
  );
}

/** For what has been done already, and so the error says. */
export async function record(fleet: Fleet, entries: HistoryEntry[], isHidden: IsHidden = () => true): Promise<void> {
  await fleet.history.add(entries.map((entry) => masked(entry, isHidden))).catch((cause) => {
    throw new StateError(`the change is stored, but cannot be added to the history: ${messageOf(cause)}`, { cause });
  });
}

/** None if nothing has changed that a user has set. */
export function projectEntries(before: Project | undefined, after: Project | undefined, act: Act): HistoryEntry[] {
  const entry = { ...act, kind: 'project', project: (after ?? before)?.id } as const;
  if (after?.deleted) {
    const action = confirmed(after.deleted.namespaces);
    const changes = changesBetween(settingsOf(before), {});
    return after.deleted.at === before?.deleted?.at ? [] : [{ ...entry, kind: 'confirmation', action, changes }];
  }
  // What is wrong with it may quote a value.
  if (after?.problem !== undefined)
    return after.problem === before?.problem ? [] : [{ ...entry, action: 'made invalid' }];
  const changes = changesBetween(settingsOf(before), settingsOf(after));
  const action = actionOf(before, after);
  return action || changes.length > 0 ? [{ ...entry, action: action ?? 'changed', changes }] : [];
}

function confirmed(namespaces: boolean): string {
  return namespaces ? 'confirmed, with the namespaces' : 'confirmed';
}

function actionOf(before: Project | undefined, after: Project | undefined): string | undefined {
  if (!after) return 'removed';
  if (after.archived && !before?.archived) return 'archived';
  if (!before || before.deleted) return 'added';
  if (before.archived && !after.archived) return 'restored';
  return before.problem === undefined ? undefined : 'mended';
}

function settingsOf(project: Project | undefined): object {
  const unset = ['id', 'origin', 'file', 'version', 'archived', 'deleted', 'problem'];
  return Object.fromEntries(Object.entries(project ?? {}).filter(([key]) => !unset.includes(key)));
}

/** With no workspace to tell by, every value is. */
export function hiddenNow(fleet: Fleet): Promise<IsHidden> {
  return fleet.services.workspaces
    .newest()
    .then((workspace) => hiddenValuesOf(fleet, workspace))
    .catch(() => () => true);
}
