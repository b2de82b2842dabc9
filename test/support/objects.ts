import type { Loose } from './scenario.ts';

const RBAC = 'rbac.authorization.k8s.io';

export const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: '{{ namespace }}' } };

export function object(apiVersion: string, kind: string, name: string, body: Loose = {}): Loose {
  return { apiVersion, kind, ...body, metadata: { name, ...body.metadata } };
}

export function configMap(name: string, data: Loose = { key: 'value' }, metadata: Loose = {}): Loose {
  return object('v1', 'ConfigMap', name, { data, metadata });
}

export function secret(name: string, stringData: Loose): Loose {
  return object('v1', 'Secret', name, { stringData });
}

export function quota(hard: Loose): Loose {
  return object('v1', 'ResourceQuota', 'quota', { spec: { hard } });
}

export function binding(role = 'view', metadata: Loose = {}): Loose {
  return object(`${RBAC}/v1`, 'RoleBinding', 'binding', {
    metadata,
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [{ apiGroup: RBAC, kind: 'Group', name: 'team' }],
  });
}

export function deployment(image = 'web:1', podSpec: Loose = {}): Loose {
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image }], ...podSpec } };
  return object('apps/v1', 'Deployment', 'web', { spec: { replicas: 1, selector: { matchLabels: labels }, template } });
}

/** The CRD of `Widget` in a group. */
export function widgets(group: string, scope = 'Namespaced', versions = ['v1']): Loose {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `widgets.${group}`, {
    spec: {
      group,
      scope,
      names: { plural: 'widgets', kind: 'Widget' },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  });
}

/** `count` projects, named `p0` and so on. */
export function projects(count: number): Loose {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, {}]));
}

export function list(...items: Loose[]): Loose {
  return { apiVersion: 'v1', kind: 'List', items };
}

export const POD_SECURITY = 'pod-security.kubernetes.io/enforce';

export const POLICY = object('networking.k8s.io/v1', 'NetworkPolicy', 'deny', {
  spec: { podSelector: {}, policyTypes: ['Ingress'] },
});

export function claim(name = 'data', metadata: Loose = {}): Loose {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return object('v1', 'PersistentVolumeClaim', name, { metadata, spec });
}

export function job(image = 'migrate:1', metadata: Loose = {}): Loose {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
  return object('batch/v1', 'Job', 'migrate', { metadata, spec: { template } });
}

/** The files of a profile's folder, for `Scenario.write`. */
export function folderOf(name: string, templates: Loose): Record<string, string> {
  return Object.fromEntries(
    Object.entries(templates).map(([file, body]) => [`${name}/${file}.yaml`, JSON.stringify(body)]),
  );
}
