import type { Workspace } from '../../workspace/load.ts';
import type { Project } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';
import { PROJECT_SOURCES } from './sources.ts';

/** Every project, or just one. */
export async function projectsOf(fleet: Fleet, workspace: Workspace, only?: string): Promise<Project[]> {
  return mergeProjects(workspace, await storedProjects(fleet, only), only);
}

export async function storedProjects(fleet: Fleet, only?: string): Promise<Project[]> {
  if (only === undefined) return fleet.projects.list();
  const project = await fleet.projects.get(only);
  return project ? [project] : [];
}

/** Of two projects of one name, that of the earlier source wins. */
export function mergeProjects(workspace: Workspace, stored: Project[], only?: string): Project[] {
  const byId = new Map<string, Project>();
  for (const project of PROJECT_SOURCES.flatMap((source) => source.projects(workspace, stored, only))) {
    if (!byId.has(project.id)) byId.set(project.id, project);
  }
  return [...byId.values()];
}
