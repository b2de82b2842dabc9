import type { Streak } from '../base/back-off.ts';
import type { ObjectRef } from '../kube/manifest.ts';

export type Feature = 'Resources' | 'Helm' | 'Kustomize';

export type Origin = 'created' | 'adopted';

/** One entry of the applied-template cache. It holds digests, never content. */
export interface AppliedObject extends ObjectRef {
  profile: string;
  feature: Feature;
  origin: Origin;
  /** The digest of what we applied. */
  wanted: string;
  uid: string;
  resourceVersion: string;
  /** The digest of what the server made of it. */
  content: string;
  ready: boolean;
  /** Changed by a rollout, which waits for it to be ready. */
  awaited?: boolean;
  /** Fields that others added and that we leave: `kubectl-edit: /data/extra`. */
  additions?: string[];
  /** Repairs of the same change by the same manager. */
  repairs?: Streak;
}

export interface Drift {
  object: string;
  kind: 'changed' | 'missing';
  /** JSON pointers. */
  fields: string[];
  /** Field managers. Kubernetes keeps no trace of who deleted an object or removed a field. */
  managers: string[];
  handling: 'repaired' | 'reported' | 'contested';
  at: number;
}

export interface FeatureSummary {
  /** Cleared to make the feature due: the next pass then checks each of its objects against the server. */
  hash?: string;
  status: 'Provisioning' | 'Provisioned' | 'Failed';
  /** Whether the cluster has a change that is not yet repaired. */
  changed: boolean;
}

/** `kept`: no longer listed by its source, and its objects are left in place. */
export type OwnerState = 'ready' | 'drifted' | 'waiting' | 'failed' | 'kept';

/** All that we know about one owner on one cluster. */
export interface ResourceSummary {
  owner: string;
  /** The version of the owner's input that this reflects. */
  version?: number;
  state: OwnerState;
  since: number;
  message?: string;
  features: Partial<Record<Feature, FeatureSummary>>;
  objects: AppliedObject[];
  /** The most recent first. */
  drifts: Drift[];
  /** For an owner that backs off: failures with the same input. */
  failures?: Streak;
}

/** `tenant/vision` for `tenant/vision/production`. */
export function familyOf(ownerId: string): string {
  return ownerId.split('/', 2).join('/');
}

export function markDue(summary: ResourceSummary, features: Feature[]): ResourceSummary {
  const due = features.map((feature): [Feature, FeatureSummary] => [
    feature,
    { status: 'Provisioning', changed: true },
  ]);
  return { ...summary, features: { ...summary.features, ...Object.fromEntries(due) } };
}

export function isDue(summary: ResourceSummary | undefined, feature: Feature): boolean {
  const state = summary?.features[feature];
  return state?.changed === true && state.hash === undefined;
}
