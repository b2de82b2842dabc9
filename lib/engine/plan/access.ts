import { groupOf, type TypeRef } from '../../kube/manifest.ts';

const RBAC = 'rbac.authorization.k8s.io';

export const ACCESS_TYPES: TypeRef[] = ['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'].map((kind) => ({
  apiVersion: `${RBAC}/v1`,
  kind,
}));

/** A role or a binding. */
export function isAccessKind(type: TypeRef): boolean {
  return groupOf(type) === RBAC;
}

/** Whether this field of a role or a binding says who may do what. */
export function isAccessField(pointer: string): boolean {
  return /^\/(subjects|roleRef|rules)(\/|$)/.test(pointer);
}
