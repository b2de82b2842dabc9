import { messageOf } from '../../base/errors.ts';
import { once } from '../../base/memo.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { hasStatus, UnreachableError } from '../../kube/errors.ts';
import { groupKindOf, isNamespace, keyOf, type LiveObject, type ObjectRef, type TypeRef } from '../../kube/manifest.ts';
import type { AppliedObject, Provenance } from '../../state/summary.ts';
import { ANNOTATIONS } from '../object/annotations.ts';
import { holds, isManagedBy, podSecurityLabelsOf } from '../object/managed-fields.ts';
import { fieldManagerOf, type Identity, isMarkedBy, type Mark, markOf, selectorOf } from '../object/marks.ts';
import { claimOn, type ToolClaim } from '../object/other-tools.ts';

/** The little that a pass needs to know about a live object. */
export interface LiveMetadata extends ObjectRef {
  uid: string;
  resourceVersion: string;
  mark?: Mark;
  /** Whether our field manager holds any of it. A copy with our mark fails this. */
  managed: boolean;
  /** Who has annotated it to stay. */
  keep?: 'template' | 'someone';
  terminating: boolean;
  /** None if it has none. */
  finalizers?: string[];
  /** Whether it is a ClusterRole whose rules a controller collects. */
  isAggregated?: boolean;
  /** A namespace's Pod Security labels that are ours. */
  podSecurity?: string[];
  claim?: ToolClaim;
}

export type Listing =
  | { state: 'listed'; resource: Resource; resourceVersion: string; count: number }
  | { state: 'not served' }
  | { state: 'failed'; message: string };

const MOST_FINALIZERS = 3;
/** Of one kind. A tenant can put our label on any number of objects. */
const MOST_PER_NAMESPACE = 20_000;

export function metadataOf(object: LiveObject, identity: Identity, marks?: Map<string, Mark>): LiveMetadata {
  const { name, namespace, uid, resourceVersion, annotations, deletionTimestamp, finalizers } = object.metadata;
  const manager = fieldManagerOf(identity);
  const isKept = annotations?.[ANNOTATIONS.keep]?.toLowerCase() === 'true';
  return {
    apiVersion: object.apiVersion,
    kind: object.kind,
    metadata: { name, namespace },
    uid,
    resourceVersion,
    mark: markOf(object, marks),
    managed: isManagedBy(object, manager),
    keep: isKept
      ? holds(object, manager, ['metadata', 'annotations', ANNOTATIONS.keep])
        ? 'template'
        : 'someone'
      : undefined,
    finalizers: finalizers?.length ? finalizers.slice(0, MOST_FINALIZERS) : undefined,
    isAggregated: object.kind === 'ClusterRole' ? holds(object, manager, ['aggregationRule']) : undefined,
    terminating: deletionTimestamp !== undefined,
    podSecurity: isNamespace(object) ? podSecurityLabelsOf(object, manager) : undefined,
    claim: claimOn(object, true),
  };
}

/** How this very object came to be ours, if it is. The mark, if any, must be known to be this installation's. */
export function provenanceOf({ uid, mark, managed }: LiveMetadata, recorded?: AppliedObject): Provenance | undefined {
  if (recorded?.uid === uid) return recorded.origin;
  // With our mark but none of our fields, it may be a copy that someone put in the original's place.
  return mark && (managed ? mark.provenance : 'adopted');
}

/** What of ours is on the cluster, from one metadata list for each kind. */
export class Snapshot {
  readonly objects = new Map<string, LiveMetadata>();
  readonly listings = new Map<string, Listing>();
  /** Where a list had more than it kept. A wanted or recorded object among those is read by itself. */
  readonly warnings = new Set<string>();
  isSwept = false;
  /** Whether it has had to ask about an object that no list had. */
  hasLookedUp = false;
  readonly #started = new Map<string, Promise<void>>();
  readonly #marks = new Map<string, Mark>();
  readonly #client: KubeClient;
  readonly #identity: Identity;
  readonly #most: number;
  readonly #giveWay?: () => Promise<void>;

  constructor(
    client: KubeClient,
    identity: Identity,
    options: { mostPerNamespace?: number; giveWay?(): Promise<void> } = {},
  ) {
    this.#most = options.mostPerNamespace ?? MOST_PER_NAMESPACE;
    this.#giveWay = options.giveWay;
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
      this.excuse(resource);
      if (this.isEmpty(resource)) this.listings.delete(groupKindOf(resource));
    }
  }

  /** Drops the failure of a list that was made only in case. */
  excuse(type: TypeRef): void {
    if (this.listingOf(type)?.state === 'failed') this.listings.delete(groupKindOf(type));
  }

  /** Reads an object that no list had, since it may only have lost its label. False if it does not exist. */
  async lookUp(object: ObjectRef): Promise<boolean> {
    if (this.objects.has(keyOf(object))) return true;
    this.hasLookedUp = true;
    const resource = await this.#client.discovery.findAnyVersion(object);
    const live = resource && (await this.#client.get(resource, object));
    if (live) this.objects.set(keyOf(live), metadataOf(live, this.#identity));
    return live !== undefined;
  }

  /** Why some kinds could not be listed. */
  get problems(): string[] {
    return [...this.listings.values()].flatMap((each) => (each.state === 'failed' ? [each.message] : []));
  }

  /** The owners that this installation's marks name. */
  markedOwners(): Set<string> {
    const owners = new Set<string>();
    for (const { mark } of this.objects.values()) if (mark && isMarkedBy(mark, this.#identity)) owners.add(mark.owner);
    return owners;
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
    const found: LiveMetadata[] = [];
    const counts = new Map<string | undefined, number>();
    let resourceVersion = '';
    for await (const page of this.#client.pages(resource, {
      labelSelector: selectorOf(this.#identity),
      metadataOnly: true,
    })) {
      for (const item of page.items) {
        const { namespace } = item.metadata;
        const count = (counts.get(namespace) ?? 0) + 1;
        counts.set(namespace, count);
        if (!namespace || count <= this.#most) found.push(metadataOf(item, this.#identity, this.#marks));
        else
          this.warnings.add(
            `over ${this.#most} ${resource.plural} in ${namespace} have our label; the rest are pruned only if on record`,
          );
      }
      resourceVersion = page.resourceVersion;
      await this.#giveWay?.();
    }
    for (const each of found) this.objects.set(keyOf(each), each);
    return { state: 'listed', resource, resourceVersion, count: found.length };
  }
}
