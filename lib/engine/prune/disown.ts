import type { Resource } from '../../kube/discovery.ts';
import { refOf } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import type { LiveMetadata } from '../live/snapshot.ts';
import { isBinding, isDefaultAccount } from '../object/kinds.ts';
import { fieldManagerOf, LABEL, MARK, SPEC_HASH } from '../object/marks.ts';
import type { Writer } from '../write.ts';

/**
 * An adopted object loses our marks, and the access that it gives: a binding its subjects, and a default ServiceAccount
 * our fields, such as an IAM role.
 */
export async function disown(
  { client, identity }: Context,
  writer: Writer,
  resource: Resource,
  object: LiveMetadata,
): Promise<void> {
  const { apiVersion, kind, metadata } = refOf(object);
  const live = isDefaultAccount(object)
    ? await writer.update({ resource, body: { apiVersion, kind, metadata: { ...metadata, uid: object.uid } } })
    : await client.get(resource, object);
  if (live?.metadata.uid !== object.uid) return;
  const { resourceVersion, labels, annotations, managedFields = [] } = live.metadata;
  if (!labels?.[LABEL] && !annotations?.[MARK] && !live.subjects) return;
  const others = managedFields.filter(({ manager }) => manager !== fieldManagerOf(identity));
  // To the server, an empty list means "no change", and one empty entry means "none".
  const unmarked = {
    labels: { [LABEL]: null },
    annotations: { [MARK]: null, [SPEC_HASH]: null },
    managedFields: others.length > 0 ? others : [{}],
  };
  await writer.patch(resource, live, {
    metadata: { resourceVersion, ...unmarked },
    ...(isBinding(object) && { subjects: null }),
  });
}
