import { groupKindOf, keyOf } from '../kube/manifest.ts';
import { isDue } from '../state/summary.ts';
import type { Pass } from './context.ts';
import type { Target } from './desired/resolve.ts';
import { hasCurrentMark } from './marking.ts';
import { selectorOf } from './object/marks.ts';
import { isOwnOf } from './ownership.ts';

/** What a target needs, as far as the ledger and its metadata can tell. */
export type Need = 'nothing' | 'create' | 'update' | 'inspect';

/** Fetch a kind by one list rather than one by one, from this many objects and this share of the kind. */
const LIST_FROM = { objects: 8, share: 0.01 };

export function triage(pass: Pass, target: Target): Need {
  const { wish, recorded, sighting, objector } = target;
  const { work, step } = wish;
  if (!sighting) {
    // Otherwise it probably exists without our label, and trying to create it would be a write in every pass.
    const isProbablyNew = !recorded && work.summary?.state !== 'failed' && wish.claim?.use !== 'literal';
    return isProbablyNew && step.mode !== 'report' ? 'create' : 'inspect';
  }
  const isKnown =
    recorded?.uid === sighting.uid && !sighting.terminating && hasCurrentMark(pass, target, sighting.mark);
  if (!isKnown || (work.owner.neverAdopts && !isOwnOf(work, sighting))) return 'inspect';
  const isUntouched = recorded.resourceVersion === sighting.resourceVersion && !isDue(work.summary, step.feature);
  if (step.mode === 'once') return isUntouched || recorded.ready ? 'nothing' : 'inspect';
  if (!isUntouched) return 'inspect';
  if (recorded.wanted === wish.digest) return 'nothing';
  const needsReading = pass.dryRun || step.mode === 'report' || objector || wish.implicit || wish.ignored.length > 0;
  return needsReading ? 'inspect' : 'update';
}

/** Fetches the targets to inspect by one list for each kind that has many. Those that it misses are fetched singly. */
export async function prefetch(pass: Pass, targets: Target[]): Promise<void> {
  const sighted = targets.filter(({ sighting }) => sighting);
  const lists = [...Map.groupBy(sighted, ({ wish }) => groupKindOf(wish.manifest))].map(async ([kind, ofKind]) => {
    const listing = pass.survey.listings.get(kind);
    if (listing?.state !== 'listed') return;
    if (ofKind.length < Math.max(LIST_FROM.objects, listing.count * LIST_FROM.share)) return;
    const byKey = new Map(ofKind.map((target) => [target.wish.key, target]));
    for await (const { items } of pass.client.pages(listing.resource, { labelSelector: selectorOf(pass.identity) })) {
      for (const live of items) {
        const target = byKey.get(keyOf(live));
        if (target?.wish.manifest.apiVersion === live.apiVersion) target.live = live;
      }
    }
  });
  await Promise.allSettled(lists);
}
