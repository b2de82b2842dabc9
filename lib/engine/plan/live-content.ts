import type { JsonMap } from '../../base/json.ts';
import { UnreachableError } from '../../kube/errors.ts';
import { groupKindOf, keyOf, type LiveObject, type ObjectRef } from '../../kube/manifest.ts';
import { type Context, inParallel } from '../context.ts';
import type { Snapshot } from '../live/snapshot.ts';
import { type Mark, markOf, selectorOf } from '../object/marks.ts';
import { Secrecy } from '../object/secrecy.ts';

const LIST_FROM = 8;

/** By key, what these objects hold now, fit to show. One that cannot be read is left out. */
export async function liveContentOf(
  context: Context,
  snapshot: Snapshot,
  objects: ObjectRef[],
  isSensitive: (key: string, mark?: Mark) => boolean,
): Promise<Map<string, JsonMap>> {
  const { client, identity, redactor } = context;
  const wanted = new Set(objects.map(keyOf));
  const contents = new Map<string, JsonMap>();
  const take = (live: LiveObject | undefined): void => {
    if (!live || !wanted.has(keyOf(live))) return;
    contents.set(keyOf(live), new Secrecy(live, isSensitive(keyOf(live), markOf(live)), redactor).content(live));
  };
  const skip = (error: unknown): undefined => (error instanceof UnreachableError ? context.abort(error) : undefined);
  for (const [kind, ofKind] of Map.groupBy(objects, groupKindOf)) {
    const listing = snapshot.listings.get(kind);
    if (listing?.state !== 'listed') continue;
    if (ofKind.length >= LIST_FROM)
      (await client.list(listing.resource, { labelSelector: selectorOf(identity) }).catch(skip))?.forEach(take);
    const unread = ofKind.filter((object) => !contents.has(keyOf(object)));
    await inParallel(context, unread, (object) => client.get(listing.resource, object).then(take, skip));
  }
  return contents;
}
