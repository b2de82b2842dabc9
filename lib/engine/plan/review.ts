import { toPointer } from '../../base/json.ts';
import { keyOf } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { isBinding } from '../object/kinds.ts';
import { MARK } from '../object/marks.ts';
import { Secrecy } from '../object/secrecy.ts';
import type { Change, Kept } from '../result.ts';
import type { Source } from '../source.ts';
import { isAccessField, isAccessKind } from './access.ts';
import { leaversIn, type Presence } from './kept.ts';
import { liveContentOf } from './live-content.ts';

/** Adds what only a reviewer needs: the content of what is created, and who has access before and after. */
export async function review(
  context: Context & { sources: Source[] },
  presence: Presence,
  objects: ResolvedObject[],
  changes: Change[],
): Promise<{ changes: Change[]; kept: Kept[] }> {
  const resolved = new Map(objects.map((each) => [each.desired.key, each]));
  const leavers = leaversIn(context, presence);
  const live = await liveContentOf(context, presence.snapshot, [
    ...changes.filter((change) => change.action !== 'created' && mayChangeAccess(change)).map(({ object }) => object),
    ...leavers.flatMap(({ objects }) => objects.filter(isBinding)),
  ]);
  return {
    changes: changes.map((change) => {
      const key = keyOf(change.object);
      const wanted = resolved.get(key);
      return { ...change, previous: live.get(key), ...(wanted && wantedIn(context, change, wanted)) };
    }),
    kept: leavers.map((leaver) => ({
      ...leaver,
      objects: leaver.objects.length,
      bindings: leaver.objects.filter(isBinding).map((object) => ({ object, content: live.get(keyOf(object)) })),
    })),
  };
}

function wantedIn(
  { redactor }: Context,
  change: Change,
  { desired, agreeing, listed }: ResolvedObject,
): Partial<Change> {
  const { action, fields } = change;
  if (action === 'deleted' || action === 'edited' || (fields && !mayChangeAccess(change))) return {};
  if (!fields && action === 'updated' && desired.step.mode === 'once')
    return { fields: [{ path: toPointer(['metadata', 'annotations', MARK]) }] };
  const isSensitive = [...agreeing, listed?.mark].some((each) => each?.sensitive);
  return { content: new Secrecy(desired.manifest, isSensitive, redactor).content(desired.manifest) };
}

function mayChangeAccess({ object, fields }: Change): boolean {
  return isAccessKind(object) && (fields?.some(({ path }) => isAccessField(path)) ?? true);
}
