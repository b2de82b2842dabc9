import { groupKindOf, keyOf, type LiveObject } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import type { Snapshot } from '../live/snapshot.ts';
import { selectorOf } from '../object/marks.ts';

/** Fetch a kind by one list rather than one by one, from this many objects and this share of the kind. */
const LIST_FROM = { objects: 8, share: 0.01 };

/** By key, the objects of each kind that has many to be read. Those that it misses are read singly. */
export async function prefetch(
  { client, identity }: Context,
  snapshot: Snapshot,
  unread: ResolvedObject[],
): Promise<Map<string, LiveObject>> {
  const fetched = new Map<string, LiveObject>();
  const lists = [...Map.groupBy(unread, ({ desired }) => groupKindOf(desired.manifest))].map(async ([kind, ofKind]) => {
    const listing = snapshot.listings.get(kind);
    if (listing?.state !== 'listed' || ofKind.length < Math.max(LIST_FROM.objects, listing.count * LIST_FROM.share))
      return;
    const versions = new Map(ofKind.map(({ desired }) => [desired.key, desired.manifest.apiVersion]));
    for await (const { items } of client.pages(listing.resource, { labelSelector: selectorOf(identity) })) {
      for (const live of items) if (versions.get(keyOf(live)) === live.apiVersion) fetched.set(keyOf(live), live);
    }
  });
  await Promise.allSettled(lists);
  return fetched;
}
