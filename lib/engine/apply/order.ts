import { isNamespace } from '../../kube/manifest.ts';
import type { DesiredObject } from '../desired/render.ts';
import { isGuardrail, rankOf } from '../object/kinds.ts';
import type { Dependencies } from './dependencies.ts';

/** More than there are ranks. */
const RANKS_PER_DEPTH = 10;
const NAMESPACES = -2;
const GUARDRAILS = -1;
/** Definitions, classes, accounts, roles and settings that need no other step. No lacking guardrail withholds them. */
const BESIDE_GUARDRAILS = rankOf({ apiVersion: 'v1', kind: 'ServiceAccount' });

/** Namespaces, their guardrails, then step by step and, within a step, kind by kind. Only the first two are below zero. */
export function placeOf({ manifest, step }: DesiredObject, dependencies: Dependencies): number {
  if (isNamespace(manifest)) return NAMESPACES;
  if (step.incidental) return Number.MAX_SAFE_INTEGER;
  return isGuardrail(manifest) ? GUARDRAILS : dependencies.depthOf(step) * RANKS_PER_DEPTH + rankOf(manifest);
}

/** Each batch is sent in its order, once the one before it has been answered. */
export function batchesInOrder<Item>(items: Item[], placeOf: (item: Item) => number): Item[][] {
  const places = [...Map.groupBy(items, placeOf)].sort(([a], [b]) => a - b);
  const batches = Map.groupBy(places, ([place]) => (place === BESIDE_GUARDRAILS ? GUARDRAILS : place));
  return [...batches.values()].map((batch) => batch.flatMap(([, ofPlace]) => ofPlace));
}
