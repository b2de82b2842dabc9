import {
  binding,
  claim,
  configMap,
  deployment,
  NAMESPACE,
  POD_SECURITY,
  POLICY,
  quota,
  secret,
} from '../../support/objects.ts';
import type { Loose } from '../../support/scenario.ts';

export const PROFILES: Record<string, Loose> = {
  base: {},
  limits: { projects: 'size' },
  large: { projects: 'size=large' },
  edge: { clusters: 'edge', projects: 'size=small' },
};

export interface Kind {
  profile: keyof typeof PROFILES;
  template: Loose;
  path: string;
  role?: 'guardrail' | 'access' | 'workload' | 'data';
  /** The field that holds the project's value, as read from a live object, and a hand edit of it. */
  read(live: Loose): string;
  tamper: Loose;
}

const annotated = (template: Loose, name = template.metadata.name) => ({
  ...template,
  metadata: { name, annotations: { n: '{{ n }}' } },
});
const inAnnotation = {
  read: (live: Loose) => live.metadata.annotations?.n,
  tamper: { metadata: { annotations: { n: '99' } } },
};
const BINDINGS = 'rbac.authorization.k8s.io/v1/rolebindings';

export const KINDS: Record<string, Kind> = {
  app: {
    profile: 'base',
    template: configMap('app', { n: '{{ n }}' }),
    path: 'configmaps/app',
    read: (live) => live.data?.n,
    tamper: { data: { n: '99' } },
  },
  viewers: {
    profile: 'base',
    role: 'access',
    template: annotated(binding('view'), 'viewers'),
    path: `${BINDINGS}/viewers`,
    ...inAnnotation,
  },
  quota: {
    profile: 'limits',
    role: 'guardrail',
    template: quota({ pods: '{{ n }}' }),
    path: 'resourcequotas/quota',
    read: (live) => Object.values(live.spec.hard).join(),
    tamper: { spec: { hard: { services: '3' } } },
  },
  policy: {
    profile: 'limits',
    role: 'guardrail',
    template: annotated(POLICY),
    path: 'networking.k8s.io/v1/networkpolicies/deny',
    ...inAnnotation,
  },
  editors: {
    profile: 'large',
    role: 'access',
    template: annotated(binding('edit'), 'editors'),
    path: `${BINDINGS}/editors`,
    ...inAnnotation,
  },
  claim: {
    profile: 'large',
    role: 'data',
    template: annotated(claim()),
    path: 'persistentvolumeclaims/data',
    ...inAnnotation,
  },
  web: {
    profile: 'large',
    role: 'workload',
    template: annotated(deployment()),
    path: 'apps/v1/deployments/web',
    ...inAnnotation,
  },
  token: {
    profile: 'edge',
    template: secret('token', { n: '{{ n }}' }),
    path: 'secrets/token',
    read: (live) => atob(live.data?.n ?? ''),
    tamper: { data: null },
  },
};

/** These are never removed, so that no profile's folder is empty. */
export const FIXED_TEMPLATES = {
  base: { ...NAMESPACE, metadata: { ...NAMESPACE.metadata, annotations: { n: '{{ n }}' } } },
  limits: { ...NAMESPACE, metadata: { ...NAMESPACE.metadata, labels: { [POD_SECURITY]: 'baseline' } } },
  large: NAMESPACE,
  edge: NAMESPACE,
};

export function matches(profile: string, cluster: string, size: string | undefined): boolean {
  return (
    { base: true, limits: size !== undefined, large: size === 'large', edge: size === 'small' && cluster === 'west' }[
      profile
    ] ?? false
  );
}
