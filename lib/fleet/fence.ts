import type { Lease } from '../state/lease.ts';
import type { Workspace } from '../workspace/load.ts';
import type { Project } from '../workspace/project.ts';
import type { Fleet } from './fleet.ts';
import { storedProjects } from './projects/projects.ts';

const FENCE_LIFE_MS = 1000;

/** A pass that has stalled, or whose input has been overtaken, must not delete what a newer one wants. */
export function fenceOf(
  fleet: Fleet,
  cluster: string,
  lease: Lease,
  workspace: Workspace,
  stored: Project[],
): () => Promise<boolean> {
  const projectsIn = (list: Project[]): string =>
    JSON.stringify(list.filter(({ id }) => !workspace.config.projects[id]));
  const check = async (): Promise<boolean> => {
    const [isHeld, current, now] = await Promise.all([
      lease.renew(),
      fleet.services.workspaces.on(cluster, true),
      storedProjects(fleet),
    ]);
    return isHeld && current?.digest === workspace.digest && projectsIn(now) === projectsIn(stored);
  };
  let last: { at: number; answer: Promise<boolean> } | undefined;
  return () => {
    if (!last || Date.now() - last.at > FENCE_LIFE_MS) last = { at: Date.now(), answer: check().catch(() => false) };
    return last.answer;
  };
}
