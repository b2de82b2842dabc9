import { InputError, messageOf } from '../../base/errors.ts';
import { MASK } from '../../kube/redactor.ts';
import { suggestion } from '../../workspace/issues.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Profile } from '../../workspace/profiles.ts';
import { describeReference } from '../../workspace/references.ts';
import { checkTenant, type Setting, type Subject, SubjectValues, type Tenant } from '../../workspace/values.ts';
import { mismatch } from './match.ts';
import { tenantNamespace } from './namespaces.ts';

export interface Explanation {
  project: string;
  domain: string;
  cluster?: string;
  /** Absent if it cannot be computed. `problems` then says why. */
  namespace?: string;
  values: ExplainedValue[];
  profiles: { name: string; per: Profile['per']; matches: boolean; reason: string }[];
  problems: string[];
}

export interface ExplainedValue {
  name: string;
  /** MASK if it is secret. */
  value: string;
  from: string;
  /** The less specific settings that lost. */
  overrides: { value: string; from: string }[];
}

/** Each value of a tenant and where it came from, and which profiles match and why. Reads no secret. */
export function explainTenant(options: { workspace: Workspace; cluster: string | undefined } & Tenant): Explanation {
  const { workspace, cluster, project, domain } = options;
  const { config } = workspace;
  const domains = Object.keys(config.domains);
  if (!domains.includes(domain)) throw new InputError(`no domain "${domain}"${suggestion(domain, domains)}`);
  const tenant = { project, domain };
  const subject = { config, cluster, tenant };
  const values = new SubjectValues(subject, workspace.namespace, async () => MASK);

  const problems = new Set<string>();
  const attempt = <Result>(compute: () => Result): Result | undefined => {
    try {
      return compute();
    } catch (error) {
      problems.add(messageOf(error));
      return undefined;
    }
  };
  if (project.archived) problems.add(`project ${project.id} is archived, so it is not synced`);
  attempt(() => checkTenant(tenant, config));
  const namespace = attempt(() => tenantNamespace(workspace.namespace, values).name);

  const explained = values.names().flatMap((name) => {
    const settings = values.settingsOf(name);
    const [winner, ...overrides] = settings.map((setting) => shown(setting, project.origin));
    const filled = typeof settings[0]?.value === 'string' ? attempt(() => values.get(name)?.text) : undefined;
    return winner ? [{ name, value: filled ?? winner.value, from: winner.from, overrides }] : [];
  });
  const profiles = workspace.profiles.map((profile) => explainProfile(profile, subject));
  return { project: project.id, domain, cluster, namespace, values: explained, profiles, problems: [...problems] };
}

function shown({ value, from, outside }: Setting, origin: string): { value: string; from: string } {
  if (typeof value !== 'string') return { value: MASK, from: `${from} (${describeReference(value)})` };
  return { value, from: outside ? `${from} (from ${origin === 'flyte' ? 'Flyte' : 'the project table'})` : from };
}

function explainProfile(profile: Profile, subject: Subject): Explanation['profiles'][number] {
  const { name, per, projects, clusters, domains } = profile;
  const failure = mismatch(profile, subject);
  const met = [
    ...clusters.map(({ text }) => `the cluster matches "${text}"`),
    ...projects.map(({ text }) => `the project matches "${text}"`),
    ...(domains ? [`the domain is among ${domains.join(', ')}`] : []),
  ];
  return { name, per, matches: !failure, reason: failure ?? (met.join('; ') || `it is for every ${per}`) };
}
