import type { Resource } from '../kube/discovery.ts';
import { refOf } from '../kube/manifest.ts';
import type { Pass } from './context.ts';
import type { Sighting } from './live/snapshot.ts';
import { isDefaultAccount } from './object/kinds.ts';
import { fieldManagerOf, LABEL, MARK } from './object/marks.ts';

/** An adopted object loses only our marks. A default ServiceAccount also loses our fields, such as an IAM role. */
export async function release({ client, identity }: Pass, resource: Resource, object: Sighting): Promise<void> {
  const { apiVersion, kind, metadata } = refOf(object);
  const live = isDefaultAccount(object)
    ? await client.apply(resource, { apiVersion, kind, metadata: { ...metadata, uid: object.uid } })
    : await client.get(resource, object);
  if (live?.metadata.uid !== object.uid) return;
  const { resourceVersion, labels, annotations, managedFields = [] } = live.metadata;
  if (!labels?.[LABEL] && !annotations?.[MARK]) return;
  const others = managedFields.filter(({ manager }) => manager !== fieldManagerOf(identity));
  // To the server, an empty list means "no change", and one empty entry means "none".
  const unmarked = {
    labels: { [LABEL]: null },
    annotations: { [MARK]: null },
    managedFields: others.length > 0 ? others : [{}],
  };
  await client.patch(resource, live, { metadata: { resourceVersion, ...unmarked } });
}
