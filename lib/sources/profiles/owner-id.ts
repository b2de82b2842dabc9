export interface TenantName {
  project: string;
  domain: string;
}

export function tenantId({ project, domain }: TenantName): string {
  return `tenant/${project}/${domain}`;
}

export function profileId(name: string): string {
  return `profile/${name}`;
}

export function tenantOf(ownerId: string): TenantName | undefined {
  const [source, project, domain] = ownerId.split('/');
  return source === 'tenant' && project && domain ? { project, domain } : undefined;
}

/** Why a tenant that is no longer synced keeps its objects. */
export const KEPT = {
  absent: 'not in the workspace',
  archived: 'archived',
  domainless: 'its domain is not in the workspace',
  unplaced: 'no longer placed here',
};

/** The ledger keeps a project's tenants together, and finds them all by this. */
export function anyTenantOf(project: string): string {
  return tenantId({ project, domain: '' });
}
