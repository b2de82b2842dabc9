import { groupKindOf, type ObjectRef, type TypeRef } from '../../kube/manifest.ts';

const RBAC = 'rbac.authorization.k8s.io';
const ADMISSION = 'admissionregistration.k8s.io';
const DEFINITION = 'CustomResourceDefinition.apiextensions.k8s.io';
const ROLES = [`Role.${RBAC}`, `ClusterRole.${RBAC}`];
const BINDINGS = [`RoleBinding.${RBAC}`, `ClusterRoleBinding.${RBAC}`];
const POLICIES = ['NetworkPolicy.networking.k8s.io', 'ResourceQuota', 'LimitRange'];
const VOLUMES = ['PersistentVolume', 'PersistentVolumeClaim'];
const CLASSES = [
  'PriorityClass.scheduling.k8s.io',
  'StorageClass.storage.k8s.io',
  'RuntimeClass.node.k8s.io',
  'IngressClass.networking.k8s.io',
];

/** Each row may need those above it. `*` is every other kind; what can block others' writes comes last. */
const ORDER = [
  ['Namespace'],
  [DEFINITION, ...CLASSES, ...POLICIES, ...ROLES, 'ServiceAccount', 'Secret', 'ConfigMap'],
  [...BINDINGS, ...VOLUMES, 'Service'],
  ['*'],
  [
    `MutatingWebhookConfiguration.${ADMISSION}`,
    `ValidatingWebhookConfiguration.${ADMISSION}`,
    `ValidatingAdmissionPolicyBinding.${ADMISSION}`,
    'APIService.apiregistration.k8s.io',
  ],
];

const RANKS = new Map(ORDER.flatMap((row, rank) => row.map((kind) => [kind, rank] as const)));
const PROTECTED = new Set(['Namespace', DEFINITION, ...VOLUMES]);
const CLOSED = new Set([...POLICIES, ...ROLES, ...BINDINGS]);

/** Objects of one rank are applied at once, after those of lower ranks. They are deleted in reverse. */
export function rankOf(type: TypeRef): number {
  return RANKS.get(groupKindOf(type)) ?? RANKS.get('*') ?? 0;
}

/** Deleting one destroys data, so no pass does. */
export function isProtected(type: TypeRef): boolean {
  return PROTECTED.has(groupKindOf(type));
}

/** An added field changes what one allows, so it counts as drift. */
export function isClosed(type: TypeRef): boolean {
  return CLOSED.has(groupKindOf(type));
}

/** Kubernetes makes one in every namespace, so it is never ours to delete. */
export function isDefaultAccount(object: ObjectRef): boolean {
  return groupKindOf(object) === 'ServiceAccount' && object.metadata.name === 'default';
}

/**
 * Whether an unwanted object stays while a wanted one is not in place: that one may be its replacement, or a workload
 * that still runs on it. Taking a right away never waits.
 */
export function mustOutlast(unwanted: TypeRef, unfinished: TypeRef): boolean {
  const [old, pending] = [groupKindOf(unwanted), groupKindOf(unfinished)];
  return !BINDINGS.includes(old) && (old === pending || !RANKS.has(pending));
}
