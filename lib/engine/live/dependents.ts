import { messageOf } from '../../base/errors.ts';
import { once } from '../../base/memo.ts';
import type { KubeClient } from '../../kube/client.ts';
import { UnreachableError } from '../../kube/errors.ts';
import { describe, type LiveObject, type ObjectRef, type OwnerReference, type TypeRef } from '../../kube/manifest.ts';
import { CLAIMS, isClosed, PROTECTED_TYPES } from '../object/kinds.ts';

type Doomed = ObjectRef & { uid: string };

/**
 * The garbage collector deletes all that a deleted object owns, directly or not. For each of these objects that would
 * take a claim, volume, namespace or CRD with it, this says so, by its UID.
 */
export async function dataOwnedBy(client: KubeClient, doomed: Doomed[]): Promise<Map<string, string>> {
  const reasons = new Map<string, string>();
  const namespaces = new Set(doomed.map(({ metadata }) => metadata.namespace));
  // What is in a namespace can own only what is in the same one.
  const isAnywhere = namespaces.has(undefined);
  const byUid = new Map(doomed.map((object) => [object.uid, object]));
  const owners = new Map<string, Promise<LiveObject | undefined>>();

  /** A login that may not look must still be able to prune rights and policies, of which nobody makes an owner. */
  const doubt = (error: unknown, namespace?: string): undefined => {
    if (error instanceof UnreachableError) throw error;
    for (const object of doomed.filter((each) => !isClosed(each) && !reasons.has(each.uid))) {
      if (namespace !== undefined && namespace !== (object.metadata.namespace ?? namespace)) continue;
      const advice = 'apply the role that "kubestamp rbac" prints, or delete it yourself';
      reasons.set(object.uid, `it may own a claim, which cannot be checked (${messageOf(error)}); ${advice}`);
    }
  };
  const read = async (reference: OwnerReference, namespace?: string): Promise<LiveObject | undefined> => {
    const resource = await client.discovery.findAnyVersion(reference);
    return resource && client.get(resource, { ...resource, metadata: { name: reference.name, namespace } });
  };
  const climb = async (data: LiveObject, from: LiveObject | undefined, trail: string[]): Promise<void> => {
    const { namespace } = data.metadata;
    for (const reference of from?.metadata.ownerReferences ?? []) {
      const { uid } = reference;
      const owner = byUid.get(uid);
      // Whoever deletes a namespace knows that all in it goes.
      if (owner && !(owner.kind === 'Namespace' && owner.metadata.name === namespace)) {
        const advice = 'delete it yourself, with --cascade=orphan to keep what it owns';
        reasons.set(uid, `deleting it would also delete ${describe(data)}; ${advice}`);
      }
      if (trail.includes(uid)) continue;
      const above = once(owners, uid, () => read(reference, namespace).catch((error) => doubt(error, namespace)));
      await climb(data, await above, [...trail, uid]);
    }
  };
  const search = async (type: TypeRef): Promise<void> => {
    const namespace = namespaces.size === 1 ? doomed[0]?.metadata.namespace : undefined;
    for await (const { items } of client.pages(await client.discovery.require(type), {
      namespace,
      metadataOnly: true,
    })) {
      const near = items.filter(({ metadata }) => isAnywhere || namespaces.has(metadata.namespace));
      await Promise.all(near.map((data) => (data.metadata.deletionTimestamp ? undefined : climb(data, data, []))));
    }
  };
  const types = isAnywhere ? PROTECTED_TYPES : doomed.length > 0 ? [CLAIMS] : [];
  await Promise.all(types.map((type) => search(type).catch(doubt)));
  return reasons;
}
