import { messageOf } from '../../base/errors.ts';
import { once } from '../../base/memo.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { hasStatus, UnreachableError } from '../../kube/errors.ts';
import { groupKindOf, keyOf, type LiveObject, type ObjectRef, type TypeRef } from '../../kube/manifest.ts';
import { ANNOTATIONS } from '../object/annotations.ts';
import { isManagedBy } from '../object/managed-fields.ts';
import { fieldManagerOf, type Identity, type Mark, markOf, selectorOf } from '../object/marks.ts';

/** The little that a pass needs to know about a live object. */
export interface Sighting extends ObjectRef {
  uid: string;
  resourceVersion: string;
  mark?: Mark;
  /** Whether our field manager holds any of it. A copy with our mark fails this. */
  managed: boolean;
  keep: boolean;
  terminating: boolean;
}

export type Listing =
  | { state: 'listed'; resource: Resource; resourceVersion: string; count: number }
  | { state: 'not served' }
  | { state: 'failed'; message: string };

export function sightingOf(object: LiveObject, identity: Identity): Sighting {
  const { name, namespace, uid, resourceVersion, annotations, deletionTimestamp } = object.metadata;
  return {
    apiVersion: object.apiVersion,
    kind: object.kind,
    metadata: { name, namespace },
    uid,
    resourceVersion,
    mark: markOf(object),
    managed: isManagedBy(object, fieldManagerOf(identity)),
    keep: annotations?.[ANNOTATIONS.keep]?.toLowerCase() === 'true',
    terminating: deletionTimestamp !== undefined,
  };
}

/** What of ours is on the cluster, from one metadata list for each kind. */
export class Survey {
  readonly sightings = new Map<string, Sighting>();
  readonly listings = new Map<string, Listing>();
  isSwept = false;
  readonly #started = new Map<string, Promise<void>>();
  readonly #client: KubeClient;
  readonly #identity: Identity;

  constructor(client: KubeClient, identity: Identity) {
    this.#client = client;
    this.#identity = identity;
  }

  /** Lists those of the kinds that are not listed yet. */
  async cover(types: TypeRef[]): Promise<void> {
    await Promise.all(types.map((type) => once(this.#started, groupKindOf(type), () => this.#list(type))));
  }

  /** Looks for our objects in every kind that the cluster has and that we may list. */
  async sweep(): Promise<void> {
    const resources = (await this.#client.discovery.all()).filter(
      (resource) => resource.verbs.includes('list') && resource.kind !== 'Event' && !this.listingOf(resource),
    );
    await this.cover(resources);
    this.isSwept = true;
    for (const resource of resources) {
      if (this.isEmpty(resource) || this.listingOf(resource)?.state === 'failed')
        this.listings.delete(groupKindOf(resource));
    }
  }

  get isWhole(): boolean {
    return this.listings.values().every(({ state }) => state !== 'failed');
  }

  listingOf(type: TypeRef): Listing | undefined {
    return this.listings.get(groupKindOf(type));
  }

  /** True only if the kind is known to have no object of ours. */
  isEmpty(type: TypeRef): boolean {
    const listing = this.listingOf(type);
    return listing?.state === 'not served' || (listing?.state === 'listed' && listing.count === 0);
  }

  async #list(type: TypeRef): Promise<void> {
    const reread = (error: unknown): Promise<Listing> => {
      if (!hasStatus(error, 404)) throw error;
      // Its CRD has gone, or dropped a version, since discovery was cached.
      this.#client.discovery.forget();
      return this.#read(type);
    };
    const listing = await this.#read(type)
      .catch(reread)
      .catch((error): Listing => {
        if (error instanceof UnreachableError) throw error;
        return { state: 'failed', message: `cannot list ${groupKindOf(type)}: ${messageOf(error)}` };
      });
    this.listings.set(groupKindOf(type), listing);
  }

  async #read(type: TypeRef): Promise<Listing> {
    const resource = await this.#client.discovery.findAnyVersion(type);
    if (!resource) return { state: 'not served' };
    const found: Sighting[] = [];
    let resourceVersion = '';
    for await (const page of this.#client.pages(resource, {
      labelSelector: selectorOf(this.#identity),
      metadataOnly: true,
    })) {
      for (const item of page.items) found.push(sightingOf(item, this.#identity));
      resourceVersion = page.resourceVersion;
    }
    for (const sighting of found) this.sightings.set(keyOf(sighting), sighting);
    return { state: 'listed', resource, resourceVersion, count: found.length };
  }
}
