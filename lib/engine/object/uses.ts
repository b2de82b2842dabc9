import type { Digest } from '../../base/digest.ts';
import { type Json, valueAt } from '../../base/json.ts';
import { groupKindOf, type Manifest, type ObjectRef } from '../../kube/manifest.ts';

/** In place of names that are not known. */
export const ANY_NAME = '*';

const ROLLING = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];
const USABLE = ['ConfigMap', 'Secret', 'ServiceAccount'];
const REFERENCE = /(configMap|secret)\w*(\/\d+)?\/name$|\/(secretName|serviceAccount(Name)?)$/i;

/** For a workload that rolls out: digests of the names of the ConfigMaps, Secrets and accounts that its Pods need. */
export function namesUsedBy(workload: Manifest, digest: Digest): string[] | undefined {
  if (!ROLLING.includes(groupKindOf(workload))) return undefined;
  const namesIn = (value: Json | undefined, path: string): string[] => {
    if (typeof value === 'string') return REFERENCE.test(path) ? [value] : [];
    return Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, item]) =>
      namesIn(item, `${path}/${key}`),
    );
  };
  return [...new Set(namesIn(valueAt(workload, 'spec', 'template', 'spec'), ''))].map((name) =>
    shortDigest(name, digest),
  );
}

export function isAmong(names: string[] | undefined, object: ObjectRef, digest: Digest): boolean {
  if (!names || !USABLE.includes(groupKindOf(object))) return false;
  return names.includes(ANY_NAME) || names.includes(shortDigest(object.metadata.name, digest));
}

function shortDigest(name: string, digest: Digest): string {
  return digest(name).slice(0, 6);
}
