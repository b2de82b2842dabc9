import type { Loose } from '../../support/scenario.ts';

/** Each call is one dial of a template. All are called on every rendering, so that a dial keeps its number. */
export interface Dials {
  one<Value>(...values: Value[]): Value;
  /** The same, or else left out, or null. */
  maybe<Value>(...values: Value[]): Value | undefined | null;
}

export interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Valid wherever the dials stand. */
  body(dials: Dials): Loose;
}

const RBAC = 'rbac.authorization.k8s.io';
const selector = { matchLabels: { app: 'web' } };
const [a, b, c] = ['A', 'B', 'C'].map((name) => ({ name, value: name.toLowerCase() }));
const [ann, bob] = ['ann', 'bob'].map((name) => ({ kind: 'User', name }));

export const KINDS: Kind[] = [
  kind('v1', 'ConfigMap', ({ maybe }) => ({
    data: maybe({ a: '1' }, { a: '2', b: '' }, { b: '3', c: '4' }, {}),
    binaryData: maybe({ x: 'eA==' }, { y: 'eQ==' }),
    immutable: maybe(false, false, true),
  })),
  kind('v1', 'Secret', ({ maybe }) => ({
    type: maybe('Opaque', 'example.com/token'),
    data: maybe({ a: 'MQ==' }, { a: 'Mg==', b: 'Mw==' }),
    stringData: maybe({ b: 'three' }, { c: 'four', d: '' }),
  })),
  kind('v1', 'ServiceAccount', ({ maybe }) => ({
    automountServiceAccountToken: maybe(true, false),
    imagePullSecrets: maybe(named('a'), named('a', 'b'), named('b', 'a'), []),
    secrets: maybe(named('a'), named('b', 'a'), []),
  })),
  kind('v1', 'Service', ({ one, maybe }) => {
    const http = { name: 'http', port: one(80, 81), targetPort: maybe(8080, 'web'), protocol: maybe('TCP', 'UDP') };
    const metrics = { name: 'metrics', port: 9090, appProtocol: maybe('http') };
    const spec = {
      selector: maybe({ app: 'web' }, { app: 'web', tier: 'front' }),
      ports: one<Loose[]>([http], [http, metrics], [metrics, http], [metrics]),
      publishNotReadyAddresses: maybe(true),
      ...one<Loose>(
        {},
        { sessionAffinity: 'ClientIP' },
        { sessionAffinity: 'ClientIP', sessionAffinityConfig: { clientIP: { timeoutSeconds: 60 } } },
      ),
      ...one<Loose>(
        {},
        { type: 'ClusterIP', internalTrafficPolicy: 'Local' },
        { clusterIP: 'None' },
        { type: 'NodePort', externalTrafficPolicy: maybe('Local') },
        { type: 'LoadBalancer', externalTrafficPolicy: maybe('Local'), allocateLoadBalancerNodePorts: maybe(false) },
        { type: 'ExternalName', externalName: 'example.com' },
      ),
    };
    return { spec };
  }),
  kind('v1', 'ResourceQuota', ({ one, maybe }) => ({
    spec: {
      hard: { pods: one('10', 20), 'limits.cpu': maybe('1000m', 2, '0.5'), 'limits.memory': maybe('1024Mi', '2Gi') },
      scopes: one(undefined, null, undefined, ['NotTerminating']),
    },
  })),
  kind('v1', 'LimitRange', ({ one, maybe }) => {
    const container = {
      type: 'Container',
      max: maybe({ cpu: '4' }, { cpu: '8', memory: '8Gi' }),
      default: maybe({ cpu: '1' }, { cpu: '2000m', memory: '1Gi' }),
      defaultRequest: maybe({ cpu: '500m' }),
      min: maybe({ cpu: '100m' }),
    };
    const pod = { type: 'Pod', max: { cpu: '16' } };
    return { spec: { limits: one<Loose[]>([container], [container, pod], [pod, container], [pod]) } };
  }),
  kind('v1', 'PersistentVolumeClaim', ({ one, maybe }) => ({
    spec: {
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: one('1Gi', '1024Mi', '1Gi', '2Gi') } },
      volumeMode: maybe('Filesystem', 'Block'),
      storageClassName: maybe('fast'),
    },
  })),
  kind(`${RBAC}/v1`, 'Role', ({ one, maybe }) => {
    const pods = { apiGroups: [''], resources: ['pods'], verbs: one(['get'], ['get', 'list'], ['list', 'get']) };
    const maps = { apiGroups: [''], resources: ['configmaps'], verbs: ['get'], resourceNames: maybe(['app'], []) };
    return { rules: maybe<Loose[]>([pods], [pods, maps], [maps, pods], []) };
  }),
  kind(`${RBAC}/v1`, 'RoleBinding', ({ one, maybe }) => ({
    roleRef: { apiGroup: maybe(RBAC), kind: 'ClusterRole', name: one('view', 'view', 'edit') },
    subjects: maybe<unknown>([ann], [ann, bob], [bob, ann], [{ kind: 'ServiceAccount', name: 'app' }], []),
  })),
  kind('networking.k8s.io/v1', 'NetworkPolicy', ({ one, maybe }) => {
    const peers = { from: [{ podSelector: selector }], ports: maybe([{ port: 80 }], [{ port: 53, protocol: 'UDP' }]) };
    const office = { from: [{ ipBlock: { cidr: '10.0.0.0/8', except: maybe(['10.1.0.0/16']) } }] };
    const spec = {
      podSelector: one<Loose>({}, selector, { matchExpressions: [{ key: 'app', operator: 'Exists' }] }),
      policyTypes: maybe(['Ingress'], ['Egress'], ['Ingress', 'Egress'], []),
      ingress: maybe<Loose[]>([peers], [peers, office], [office, peers], [{}], []),
      egress: maybe<Loose[]>([{ to: [{ namespaceSelector: {} }] }], [{}], []),
    };
    return { spec };
  }),
  kind('networking.k8s.io/v1', 'Ingress', ({ one, maybe }) => {
    const backend = one<Loose>(
      { service: { name: 'web', port: { number: 80 } } },
      { service: { name: 'web', port: { name: 'http' } } },
      { resource: { apiGroup: 'example.com', kind: 'Bucket', name: 'files' } },
    );
    const rule = (host: string) => ({ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } });
    const spec = {
      ingressClassName: maybe('inner', 'outer'),
      defaultBackend: maybe(backend),
      rules: one(['a.test'], ['a.test', 'b.test'], ['b.test', 'a.test']).map(rule),
      tls: maybe([{ hosts: ['a.test'], secretName: 'tls' }], []),
    };
    return { spec };
  }),
  kind('policy/v1', 'PodDisruptionBudget', ({ one, maybe }) => ({
    spec: {
      selector: maybe<Loose>(selector, {}),
      unhealthyPodEvictionPolicy: maybe('AlwaysAllow'),
      ...one<Loose>({ minAvailable: 1 }, { minAvailable: '50%' }, { maxUnavailable: 1 }, {}),
    },
  })),
  kind('autoscaling/v2', 'HorizontalPodAutoscaler', ({ one, maybe }) => {
    const [cpu, memory] = ['cpu', 'memory'].map((name) => ({
      type: 'Resource',
      resource: { name, target: { type: 'Utilization', averageUtilization: 60 } },
    }));
    const spec = {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: one('Deployment', 'StatefulSet'), name: 'web' },
      minReplicas: maybe(2),
      maxReplicas: one(5, 10),
      metrics: maybe([cpu], [cpu, memory], [memory, cpu], []),
      behavior: maybe<Loose>(
        { scaleDown: { stabilizationWindowSeconds: 60 } },
        { scaleUp: { selectPolicy: 'Min', policies: [{ type: 'Pods', value: 1, periodSeconds: 60 }] } },
      ),
    };
    return { spec };
  }),
  kind('apps/v1', 'Deployment', (dials) => ({
    spec: {
      replicas: dials.maybe(0, 3),
      selector: dials.one<Loose>(selector, selector, { matchExpressions: [{ key: 'app', operator: 'Exists' }] }),
      strategy: dials.maybe<Loose>({ type: 'Recreate' }, { type: 'RollingUpdate' }, { rollingUpdate: { maxSurge: 2 } }),
      revisionHistoryLimit: dials.maybe(3),
      template: pod(dials),
    },
  })),
  kind('apps/v1', 'StatefulSet', (dials) => ({
    spec: {
      replicas: dials.maybe(2),
      selector,
      serviceName: 'web',
      podManagementPolicy: dials.maybe('Parallel'),
      updateStrategy: dials.maybe<Loose>(
        { type: 'OnDelete' },
        { type: 'RollingUpdate' },
        { type: 'RollingUpdate', rollingUpdate: { partition: 1 } },
      ),
      persistentVolumeClaimRetentionPolicy: dials.maybe({ whenScaled: 'Delete' }),
      volumeClaimTemplates: dials.maybe([
        {
          metadata: { name: 'state' },
          spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
        },
      ]),
      template: pod(dials),
    },
  })),
  kind('apps/v1', 'DaemonSet', (dials) => ({
    spec: {
      selector,
      minReadySeconds: dials.maybe(0, 5),
      updateStrategy: dials.maybe<Loose>({ type: 'OnDelete' }, { rollingUpdate: { maxUnavailable: 2 } }),
      template: pod(dials),
    },
  })),
  kind('batch/v1', 'CronJob', (dials) => ({
    spec: {
      schedule: dials.one('0 * * * *', '@daily'),
      suspend: dials.maybe(true, false),
      concurrencyPolicy: dials.maybe('Forbid'),
      jobTemplate: { spec: { backoffLimit: dials.maybe(1), template: pod(dials, dials.one('Never', 'OnFailure')) } },
    },
  })),
  kind('batch/v1', 'Job', ({ one, maybe }) => ({
    spec: {
      backoffLimit: maybe(0, 2),
      parallelism: maybe(2),
      completions: maybe(4),
      activeDeadlineSeconds: maybe(600),
      template: {
        metadata: maybe({ labels: { app: 'task' } }),
        spec: {
          restartPolicy: 'Never',
          serviceAccountName: maybe('app'),
          containers: [{ name: 'app', image: one('app:1', 'app:latest'), env: maybe([a]) }],
        },
      },
    },
  })),
];

function kind(apiVersion: string, kind: string, body: Kind['body']): Kind {
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
  return { apiVersion, kind, plural, body };
}

function named(...names: string[]): Loose[] {
  return names.map((name) => ({ name }));
}

function pod({ one, maybe }: Dials, restartPolicy?: string): Loose {
  const [web, admin] = [{ containerPort: 80, name: maybe('web') }, { containerPort: 81 }];
  const fromField = { name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } };
  const app = {
    name: 'app',
    image: one('app:1', 'app:2', 'app:latest', 'app'),
    imagePullPolicy: maybe('Never'),
    args: maybe(['-v'], ['-v', '-x'], []),
    env: maybe<unknown>([a], [a, b, c], [c, a, b], [fromField, b], [{ name: 'A', value: '' }], []),
    ports: maybe<Loose[]>([web], [web, admin], [admin, web]),
    resources: maybe<Loose>({ limits: { cpu: '1000m' } }, { limits: { cpu: 2 }, requests: { memory: '1Gi' } }, {}),
    readinessProbe: maybe<Loose>(
      { httpGet: { port: 80 } },
      { tcpSocket: { port: 80 }, periodSeconds: 5 },
      { exec: { command: ['true'] } },
    ),
  };
  const helper = { name: 'helper', image: one('helper:1', 'helper') };
  const source = one<Loose>({ emptyDir: {} }, { configMap: { name: 'app' } }, { secret: { secretName: 'app' } }, {});
  const spec = {
    restartPolicy,
    serviceAccountName: maybe('app', 'other'),
    containers: one<Loose[]>([app], [app, helper], [helper, app]),
    volumes: maybe([{ name: 'files', ...source }]),
    nodeSelector: maybe<Loose>({ pool: 'a' }, { zone: 'b' }),
    tolerations: maybe([{ key: 'spot', operator: 'Exists' }], []),
    securityContext: maybe<Loose>({ runAsUser: 1000 }, { seccompProfile: { type: 'RuntimeDefault' } }, {}),
    hostNetwork: maybe(true, false),
  };
  return { metadata: { labels: { app: 'web', tier: maybe('front') } }, spec };
}
