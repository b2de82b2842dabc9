import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.ts';
import { type JsonMap, valueAt } from '../../base/json.ts';
import { type Identity, isMarkedBy, markOf } from '../../engine/object/marks.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describe, type LiveObject } from '../../kube/manifest.ts';
import type { Ledger } from '../../state/ledger.ts';
import { type Feature, markDue } from '../../state/summary.ts';
import { OWNER_NAME, OWNER_NAMESPACE } from './summary.ts';

export interface CollectOptions {
  client: KubeClient;
  ledger: Ledger;
  identity: Identity;
  epoch?: number;
  signal?: AbortSignal;
}

interface Raised {
  summary: LiveObject;
  owner: string;
  features: Feature[];
}

const FLAGS: Record<Feature, string> = {
  Resources: 'resourcesChanged',
  Helm: 'helmResourcesChanged',
  Kustomize: 'kustomizeResourcesChanged',
};

/** Makes the flagged features due, and only then clears their flags. Returns what could not be cleared. */
export async function collect(summaries: LiveObject[], options: CollectOptions): Promise<string[]> {
  const { client, ledger, identity, epoch, signal } = options;
  const raised = summaries.flatMap((summary) => raisedOn(summary, identity) ?? []);
  if (raised.length === 0) return [];

  await ledger.load();
  const featuresOf = new Map(raised.map(({ owner, features }) => [owner, features]));
  // An owner that the ledger does not know has all of its objects checked anyway.
  const due = ledger.summaries.filter(({ owner }) => featuresOf.has(owner));
  await ledger.save(new Map(due.map((each) => [each.owner, markDue(each, featuresOf.get(each.owner) ?? [])])), epoch);

  const problems: string[] = [];
  await pLimit(client.concurrency).map(raised, async (each) => {
    if (signal?.aborted) return;
    await clear(client, each).catch((error) => {
      // The agent has written since the list, perhaps about new drift, so the flags stay for the next pass.
      if (hasStatus(error, 404, 409)) return;
      problems.push(`cannot clear the flags of ${describe(each.summary)}: ${messageOf(error)}`);
    });
  });
  return problems.sort();
}

/** As much of a listed summary as `collect` needs: nothing, unless a flag is raised. */
export function flagged(summary: LiveObject, identity: Identity): LiveObject | undefined {
  const features = raisedOn(summary, identity)?.features;
  const status = Object.fromEntries(features?.map((feature) => [FLAGS[feature], true]) ?? []);
  return (
    features && { ...summary, metadata: { ...summary.metadata, managedFields: undefined }, spec: undefined, status }
  );
}

function raisedOn(summary: LiveObject, identity: Identity): Raised | undefined {
  const { deletionTimestamp, annotations, labels } = summary.metadata;
  const features = (Object.keys(FLAGS) as Feature[]).filter((each) => valueAt(summary, 'status', FLAGS[each]) === true);
  const hasOwnerKeys = [OWNER_NAME, OWNER_NAMESPACE].every((key) => annotations?.[key] ?? labels?.[key]);
  if (deletionTimestamp || !hasOwnerKeys || features.length === 0) return undefined;
  const mark = markOf(summary);
  return mark && isMarkedBy(mark, identity) ? { summary, owner: mark.owner, features } : undefined;
}

async function clear(client: KubeClient, { summary, features }: Raised): Promise<void> {
  const status: JsonMap = Object.fromEntries(features.map((feature) => [FLAGS[feature], false]));
  if (features.includes('Helm')) status.driftedHelmCharts = null;
  const patch = { metadata: { resourceVersion: summary.metadata.resourceVersion }, status };
  await client.patch(await client.discovery.require(summary), summary, patch, { subresource: 'status' });
}
