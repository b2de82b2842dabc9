import { versionAfter } from '../../state/projects.ts';
import type { Workspace } from '../../workspace/load.ts';
import { type Project, workspaceProjects } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';

/** Every project, or just one. The workspace's own win over stored ones of the same name. */
export async function projectsOf(fleet: Fleet, workspace: Workspace, only?: string): Promise<Project[]> {
  return mergeProjects(workspace, await storedProjects(fleet, only), only);
}

export async function storedProjects(fleet: Fleet, only?: string): Promise<Project[]> {
  if (only === undefined) return fleet.projects.list();
  const project = await fleet.projects.get(only);
  return project ? [project] : [];
}

export function mergeProjects({ config }: Workspace, stored: Project[], only?: string): Project[] {
  const own = workspaceProjects(config, only);
  return [...own, ...stored.filter(({ id, origin }) => !config.projects[id] && (origin !== 'flyte' || config.flyte))];
}

/**
 * Archives the stored copy of a project that is now in the workspace. Otherwise merely taking it out of the workspace
 * again would bring back its old settings, or its deletion.
 */
export async function retireShadowed(fleet: Fleet, { config }: Workspace, stored: Project[]): Promise<void> {
  const isInForce = ({ deleted, archived, origin }: Project): boolean =>
    Boolean(deleted) || (!archived && origin === 'table');
  for (const project of stored.filter((each) => config.projects[each.id] && isInForce(each))) {
    await fleet.projects.put(
      { ...project, deleted: undefined, archived: true, version: versionAfter(project) },
      'archived',
    );
  }
}
