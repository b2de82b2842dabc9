import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.ts';
import type { FlyteAdmin } from '../../flyte/client.ts';
import type { FlyteConfig } from '../../flyte/login.ts';
import { Redactor } from '../../kube/redactor.ts';
import { versionAfter } from '../../state/projects.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Project } from '../../workspace/project.ts';
import { readReference } from '../../workspace/references.ts';
import type { Fleet } from '../fleet.ts';
import { storedProjects } from './projects.ts';

const WRITES_AT_ONCE = 32;

/** A warm fleet stays logged in. */
const admins = new WeakMap<Fleet, FlyteAdmin>();

/** Stores what has changed in Flyte. Call it once a tick, before the passes. `changed` are due the fast path. */
export async function refreshProjects(
  fleet: Fleet,
  workspace: Workspace,
): Promise<{ changed: string[]; problems: string[] }> {
  const { projects, problems } = await flyteProjects(fleet, workspace);
  const changes = projects.length > 0 ? changesTo(await storedProjects(fleet), projects) : [];
  const written = await pLimit(WRITES_AT_ONCE).map(changes, (project) =>
    fleet.projects.put(project, 'updated').catch((error) => {
      problems.push(`cannot store Flyte's project ${project.id}: ${messageOf(error)}`);
      return false;
    }),
  );
  return { changed: changes.filter((_, index) => written[index]).map(({ id }) => id), problems };
}

/** The stored projects as `refreshProjects` would leave them. Writes nothing. */
export async function previewProjects(
  fleet: Fleet,
  workspace: Workspace,
): Promise<{ stored: Project[]; problems: string[] }> {
  const [{ projects, problems }, stored] = await Promise.all([flyteProjects(fleet, workspace), storedProjects(fleet)]);
  const latest = new Map([...stored, ...changesTo(stored, projects)].map((project) => [project.id, project]));
  return { stored: [...latest.values()], problems };
}

/** None if Admin fails, which leaves the stored ones as the last good list. */
async function flyteProjects(fleet: Fleet, workspace: Workspace): Promise<{ projects: Project[]; problems: string[] }> {
  const { flyte, projects: own } = workspace.config;
  if (!flyte) return { projects: [], problems: [] };
  const { projectsIn } = await import('../../flyte/projects.ts');
  try {
    const admin = await adminOf(fleet, workspace, flyte);
    const { projects, problems } = projectsIn(await admin.list(), workspace);
    return { projects: projects.filter(({ id }) => !own[id]), problems };
  } catch (error) {
    return { projects: [], problems: [`Flyte Admin: ${messageOf(error)}. Its projects stay as they were last read`] };
  }
}

async function adminOf(fleet: Fleet, { directory }: Workspace, flyte: FlyteConfig): Promise<FlyteAdmin> {
  const warm = admins.get(fleet);
  if (warm && isDeepStrictEqual(warm.config, flyte)) return warm;
  const { FlyteAdmin } = await import('../../flyte/client.ts');
  const { clientSecret } = flyte;
  // Logins are rare, and one that follows a rotation must not get the old secret from the cache.
  const secret = (id: string, key?: string): Promise<string> => fleet.services.secrets.read(id, key, true);
  const reader = { secret, redactor: new Redactor() };
  const admin = new FlyteAdmin(flyte, clientSecret && (() => readReference(clientSecret, { directory }, reader)));
  admins.set(fleet, admin);
  return admin;
}

/** A project that Admin does not list is left alone: a page can skip one. */
function changesTo(stored: Project[], listed: Project[]): (Project & { version: number })[] {
  const byId = new Map(stored.map((project) => [project.id, project]));
  const contentOf = (project: Project): unknown => JSON.parse(JSON.stringify({ ...project, version: undefined }));
  return listed.flatMap((project) => {
    const before = byId.get(project.id);
    const staysDeleted = before?.deleted && project.archived;
    if (staysDeleted || (before && isDeepStrictEqual(contentOf(before), contentOf(project)))) return [];
    return [{ ...project, version: versionAfter(before) }];
  });
}
