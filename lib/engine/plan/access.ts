import { groupOf, type TypeRef } from '../../kube/manifest.ts';

/** A role or a binding. */
export function isAccessKind(type: TypeRef): boolean {
  return groupOf(type) === 'rbac.authorization.k8s.io';
}

/** Whether this field of a role or a binding says who may do what. */
export function isAccessField(pointer: string): boolean {
  return /^\/(subjects|roleRef|rules)(\/|$)/.test(pointer);
}
