import type { Ledger } from '../../../state/ledger.ts';
import type { StoredOutput } from '../../../state/outputs.ts';
import type { Workspace } from '../../../workspace/load.ts';
import type { Project } from '../../../workspace/project.ts';
import { profileId, tenantOf } from '../owner-id.ts';

export interface Evidence {
  ledger: Pick<Ledger, 'summaries'>;
  workspace: Workspace;
  projects: Project[];
  now: number;
}

/** Newer output may be that of a project or revision of which this pass has not heard. */
const GRACE_MS = 60 * 60_000;

/** The outputs whose project or profile is gone, and of which nothing is applied any more. */
export function goneOutputs(outputs: StoredOutput[], { ledger, workspace, projects, now }: Evidence): StoredOutput[] {
  const programs = workspace.profiles.filter(({ content }) => content.kind !== 'templates').map(({ name }) => name);
  const projectsById = new Map(projects.map((project) => [project.id, project]));
  const unwanted = outputs.filter(({ value: { owner, profile, at } }) => {
    const tenant = tenantOf(owner);
    const project = tenant && projectsById.get(tenant.project);
    if (project?.deleted) return true;
    return now - at > GRACE_MS && (!programs.includes(profile) || (tenant !== undefined && !project));
  });
  if (unwanted.length === 0) return [];
  const applied = new Set(
    ledger.summaries.flatMap(({ owner, objects }) =>
      objects.flatMap(({ profile }) => [`${owner} ${profile}`, `${profileId(profile)} ${profile}`]),
    ),
  );
  return unwanted.filter(({ value }) => !applied.has(`${value.owner} ${value.profile}`));
}
