import { messageOf } from '../../base/errors.ts';
import { isMap, type Json, valueAt } from '../../base/json.ts';
import { groupKindOf, type LiveObject, type TypeRef } from '../../kube/manifest.ts';

export type ReadyCheck = (object: LiveObject) => boolean;

const RULES = new Map<string, ReadyCheck>([
  ['Deployment.apps', (object) => hasAllReplicas(object, 'replicas', 'updatedReplicas', 'availableReplicas')],
  ['ReplicaSet.apps', (object) => hasAllReplicas(object, 'replicas', 'availableReplicas')],
  ['StatefulSet.apps', (object) => hasAllReplicas(object, 'replicas', 'readyReplicas') && isRolledOut(object)],
  ['DaemonSet.apps', (object) => isObserved(object) && runsEverywhere(object)],
  ['Job.batch', (object) => conditionOf(object, 'Complete') === 'True'],
  ['Pod', (object) => conditionOf(object, 'Ready') === 'True' || valueAt(object, 'status', 'phase') === 'Succeeded'],
  ['PersistentVolumeClaim', (object) => valueAt(object, 'status', 'phase') === 'Bound'],
  ['Service', (object) => valueAt(object, 'spec', 'type') !== 'LoadBalancer' || hasAddress(object)],
  ['CustomResourceDefinition.apiextensions.k8s.io', (object) => conditionOf(object, 'Established') === 'True'],
  ['APIService.apiregistration.k8s.io', (object) => conditionOf(object, 'Available') === 'True'],
]);

/** The usual rules: a built-in kind's own, or else a `Ready` condition if there is one. */
export const isReady: ReadyCheck = (object) => {
  const observed = valueAt(object, 'status', 'observedGeneration');
  const conditionObserved = valueAt(findCondition(object, 'Ready'), 'observedGeneration');
  const isBehind = (seen: Json | undefined): boolean =>
    seen !== undefined && String(seen) !== String(object.metadata.generation);
  if (isBehind(observed) || isBehind(conditionObserved)) return false;
  if (conditionOf(object, 'Reconciling') === 'True' || conditionOf(object, 'Stalled') === 'True') return false;
  return RULES.get(groupKindOf(object))?.(object) ?? (conditionOf(object, 'Ready') ?? 'True') === 'True';
};

/** Why a workload has given up, if it has. It is the reason of a condition, and so a word that holds no secret. */
export function failureOf(object: LiveObject): string | undefined {
  const isCurrent = String(valueAt(object, 'status', 'observedGeneration')) === String(object.metadata.generation);
  const reasonOf = (type: string): string => String(valueAt(findCondition(object, type), 'reason') ?? type);
  const failures: Record<string, string | false> = {
    'Job.batch': conditionOf(object, 'Failed') === 'True' && reasonOf('Failed'),
    'Deployment.apps': isCurrent && reasonOf('Progressing') === 'ProgressDeadlineExceeded' && reasonOf('Progressing'),
    Pod: valueAt(object, 'status', 'phase') === 'Failed' && String(valueAt(object, 'status', 'reason') ?? 'Failed'),
  };
  return /^\w{1,64}/.exec(failures[groupKindOf(object)] || '')?.[0];
}

/** A StatefulSet can be ready while it keeps Pods of an earlier template on purpose. */
export function keepsOldPods(object: LiveObject): boolean {
  return groupKindOf(object) === 'StatefulSet.apps' && countOf(object, 'updatedReplicas') < countOf(object, 'replicas');
}

/** Any other kind counts as ready for want of a status, which is no reason to go on believing it. */
export function hasReadinessRule(type: TypeRef): boolean {
  return RULES.has(groupKindOf(type));
}

/** Throws if the expression is not CEL. One that fails on an object, as for want of a status, means "not ready". */
export async function compileReadiness(expression: string, place: string, isSecret = false): Promise<ReadyCheck> {
  const { parse } = await import('@marcbachmann/cel-js');
  let evaluate: ReturnType<typeof parse>;
  try {
    evaluate = parse(expression);
  } catch (cause) {
    throw new Error(`${place}: the readiness expression is not valid CEL${isSecret ? '' : `: ${messageOf(cause)}`}`);
  }
  return (object) => {
    try {
      return evaluate({ self: withIntegers(object) }) === true;
    } catch {
      return false;
    }
  };
}

function conditionOf(object: LiveObject, type: string): Json | undefined {
  return valueAt(findCondition(object, type), 'status');
}

function findCondition(object: LiveObject, type: string): Json | undefined {
  const conditions = valueAt(object, 'status', 'conditions');
  return Array.isArray(conditions) ? conditions.find((item) => valueAt(item, 'type') === type) : undefined;
}

/** The server leaves out a count of zero. */
function countOf(object: LiveObject, name: string): number {
  return Number(valueAt(object, 'status', name) ?? 0);
}

function isObserved(object: LiveObject): boolean {
  return countOf(object, 'observedGeneration') > 0;
}

function hasAllReplicas(object: LiveObject, ...counts: string[]): boolean {
  return isObserved(object) && counts.every((name) => countOf(object, name) === valueAt(object, 'spec', 'replicas'));
}

function isRolledOut(object: LiveObject): boolean {
  const strategy = valueAt(object, 'spec', 'updateStrategy');
  const heldBack = Number(valueAt(strategy, 'rollingUpdate', 'partition') ?? 0);
  const due = countOf(object, 'replicas') - heldBack;
  return valueAt(strategy, 'type') === 'OnDelete' || countOf(object, 'updatedReplicas') >= due;
}

function runsEverywhere(object: LiveObject): boolean {
  const nodes = countOf(object, 'desiredNumberScheduled');
  return countOf(object, 'updatedNumberScheduled') >= nodes && countOf(object, 'numberAvailable') >= nodes;
}

function hasAddress(object: LiveObject): boolean {
  return valueAt(object, 'status', 'loadBalancer', 'ingress', '0') !== undefined;
}

/** CEL takes a JavaScript number for a double, which it will not add to an integer. */
function withIntegers(value: Json | undefined): unknown {
  if (Array.isArray(value)) return value.map(withIntegers);
  if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withIntegers(item)]));
  return typeof value === 'number' && Number.isInteger(value) ? BigInt(value) : value;
}
