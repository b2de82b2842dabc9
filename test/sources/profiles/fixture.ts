import { messageOf } from '../../../lib/base/errors.ts';
import type { Rendering, Source } from '../../../lib/engine/source.ts';
import type { Manifest } from '../../../lib/kube/manifest.ts';
import { Redactor } from '../../../lib/kube/redactor.ts';
import { type ProfileOptions, profileSources } from '../../../lib/sources/profiles/index.ts';
import { loadWorkspace } from '../../../lib/workspace/load.ts';
import { type Project, workspaceProjects } from '../../../lib/workspace/project.ts';
import { type Files, writeWorkspace } from '../../support/workspace.ts';

export const ONE_TENANT = 'templates: t\ndomains: { prod: {} }\nprojects: { a: {} }\n';

export function configMap(name: string, data = '{}', metadata = ''): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name}, ${metadata} }\ndata: ${data}\n---\n`;
}

export function outsideProject(id: string, fields: Partial<Project> = {}): Project {
  return { id, origin: 'table', labels: {}, values: {}, domains: {}, archived: false, ...fields };
}

/** The options for the workspace's first cluster, with these projects beside its own. */
export async function optionsFor(config: string, files: Files, outside: Project[] = []): Promise<ProfileOptions> {
  const workspace = await loadWorkspace(writeWorkspace({ 'kubestamp.yaml': config, ...files }));
  return {
    workspace,
    cluster: Object.keys(workspace.config.clusters)[0],
    projects: [...workspaceProjects(workspace.config), ...outside],
    reader: { redactor: new Redactor(), secret: (id) => Promise.reject(new Error(`${id} does not exist`)) },
  };
}

export interface Result extends Partial<Rendering> {
  manifests?: Manifest[];
  error?: string;
}

export async function renderAll(input: ProfileOptions | Source[]): Promise<Record<string, Result>> {
  const results: Record<string, Result> = {};
  for (const source of Array.isArray(input) ? input : profileSources(input)) {
    for (const owner of await source.owners()) {
      try {
        const rendering = await owner.render();
        const manifests = rendering.steps.flatMap(({ objects }) => objects.map(({ manifest }) => manifest));
        results[owner.id] = { ...rendering, manifests };
      } catch (error) {
        results[owner.id] = { error: messageOf(error) };
      }
    }
  }
  return results;
}

/** The result for project `a` in domain `prod`. */
export async function renderTenant(addition: string, files: Files): Promise<Result> {
  return (await renderAll(await optionsFor(ONE_TENANT + addition, files)))['tenant/a/prod'] ?? {};
}
