import * as z from 'zod';
import { InputError } from '../base/errors.ts';
import { dictionary, dnsLabel, flag, labels, section, valueName } from './fields.ts';
import { check, nearName, type Problem, problemAt, suggestion } from './issues.ts';
import type { Config, ProjectSpec } from './schema.ts';

export interface Project extends ProjectSpec {
  id: string;
  origin: 'workspace' | 'table' | 'flyte';
  version?: number;
  /** Makes it a tombstone. `at` names the confirmations that go with it. */
  deleted?: { namespaces: boolean; at?: number };
  /** Why the project's tenants cannot render. */
  problem?: string;
}

const MAX_PROJECT_BYTES = 64 * 1024;

const outsideValues = dictionary(
  valueName,
  z
    .union([z.string(), z.number().refine(isExact, 'is too large for a number; send it as text'), z.boolean()], {
      error: 'must be plain text; only the workspace may name a secret, a file or a variable, or give a list',
    })
    .transform(String),
).describe("Values for placeholders. Only those in the workspace's projectValues may be set.");

/** The detail of a project event. */
export const outsideProjectSchema = section({
  id: dnsLabel.describe("The project's name."),
  labels: labels.describe('For selectors and {{ project.labels.X }}.'),
  values: outsideValues,
  domains: dictionary(dnsLabel, section({ values: outsideValues })).describe("The project's values in single domains."),
  archived: flag.default(false).describe('Stop syncing the project, and keep all that it has.'),
});

/** Checks a project that came from an event, from Flyte or from the command line. */
export function parseOutsideProject(detail: unknown, config?: Config): { id: string } & ProjectSpec {
  const result = check(outsideProjectSchema, detail);
  if ('problems' in result) throw refusal('invalid project', result.problems);
  const project = result.data;
  if (Buffer.byteLength(JSON.stringify(project)) > MAX_PROJECT_BYTES) {
    throw new InputError(`project ${project.id}: larger than the limit of 64 KiB`);
  }
  // Before the first publish there is no workspace to check against. Rendering checks the values again.
  if (!config) return project;
  const problems = [
    ...unknownDomains(project, config),
    ...unlistedValues(project.values, config, ['values']),
    ...Object.entries(project.domains).flatMap(([domain, { values }]) =>
      unlistedValues(values, config, ['domains', domain, 'values']),
    ),
  ];
  if (problems.length > 0) throw refusal(`project ${project.id}`, problems);
  return project;
}

/** All of them, or `only` the one of that name. */
export function workspaceProjects({ projects }: Config, only?: string): Project[] {
  return (only === undefined ? Object.keys(projects) : [only]).flatMap((id) => {
    const spec = projects[id];
    return spec ? [{ ...spec, id, origin: 'workspace' }] : [];
  });
}

export function unknownDomains(project: ProjectSpec, config: Config, path: string[] = []): Problem[] {
  const known = Object.keys(config.domains);
  return Object.keys(project.domains)
    .filter((domain) => !known.includes(domain))
    .map((domain) => problemAt([...path, 'domains', domain], `no such domain${suggestion(domain, known)}`));
}

export function unlistedValues(values: object, config: Config, path: string[]): Problem[] {
  return Object.keys(values)
    .filter((name) => !config.projectValues.includes(name))
    .map((name) => {
      const near = nearName(name, config.projectValues);
      const advice = `${near ? `did you mean "${near}"? If not, ` : ''}add it to projectValues`;
      return problemAt([...path, name], `may not be set from outside the workspace; ${advice}`);
    });
}

function isExact(number: number): boolean {
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER;
}

function refusal(subject: string, problems: Problem[]): InputError {
  const messages = problems.slice(0, 5).map(({ message }) => message);
  return new InputError(`${subject}: ${messages.join('; ')}`);
}
