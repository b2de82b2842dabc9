import { clusterNameFrom, type Draft, EXAMPLE_CLUSTER, paragraph, TEMPLATE_FOLDER } from './create.ts';
import type { PinnedContext } from './current-context.ts';

const CONFIG = `# Each project gets a namespace in each domain, on every cluster, with all that is in the templates.
namespace: "{{ project }}-{{ domain }}"
templates: ./${TEMPLATE_FOLDER}

# Values fill the templates' {{ placeholders }}. A domain's win over these, and a project's over a domain's.
values:
  quotaCpu: "4"
  quotaMemory: 8Gi
  developerRole: edit

domains:
  development: {}
  staging: {}
  production:
    values:
      quotaCpu: "16"
      quotaMemory: 32Gi
      developerRole: view

projects:
  example: {}
  # vision:
  #   labels: { team: ml }
  #   values: { quotaCpu: "8" }

# The values that a project from an event, from Flyte or from "kubestamp project add" may set.
projectValues: [quotaCpu, quotaMemory]
`;

const TEMPLATES = {
  'namespace.yaml': `# The other templates name no namespace, so their objects go into this one.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ namespace }}
  labels:
    project: {{ project }}
    domain: {{ domain }}
`,
  'quota.yaml': `# The most that the namespace's Pods may use together.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: quota
spec:
  hard:
    limits.cpu: {{ quotaCpu }}
    limits.memory: {{ quotaMemory }}
`,
  'limits.yaml': `# Under a quota, a container with no limits would be refused. It gets these.
apiVersion: v1
kind: LimitRange
metadata:
  name: defaults
spec:
  limits:
    - type: Container
      default: { cpu: 500m, memory: 512Mi }
      defaultRequest: { cpu: 100m, memory: 128Mi }
`,
  'rbac.yaml': `# The project's developers get one of Kubernetes' own roles. Use the group names of your identity provider.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  # A binding's role cannot change, so another role makes another binding, and the old one is pruned.
  name: developers-{{ developerRole }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ developerRole }}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ project }}-developers
`,
  'network-policy.yaml': `# Pods accept traffic only from their own namespace. Add a rule for your ingress controller.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: same-namespace
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
`,
};

export function starterFor(kubeconfig: PinnedContext | undefined): Draft {
  const files = new Map(Object.entries(TEMPLATES).map(([name, text]) => [`${TEMPLATE_FOLDER}/${name}`, text]));
  return { config: [CONFIG, clustersParagraph(kubeconfig)], files };
}

function clustersParagraph(kubeconfig: PinnedContext | undefined): string {
  if (!kubeconfig) return paragraph(`Name a cluster before you sync:\n${EXAMPLE_CLUSTER}`);
  // An EKS context is an ARN that ends in the cluster's name.
  const name = clusterNameFrom(kubeconfig.context.replace(/^arn:.*\//, ''));
  const remark = 'The context is named, so that "kubectl config use-context" cannot send a sync to another cluster.';
  return paragraph(remark, { clusters: { [name]: { kubeconfig } } });
}
