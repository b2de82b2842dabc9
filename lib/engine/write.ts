import { setTimeout as sleep } from 'node:timers/promises';
import { isMap, type JsonMap, toPointer } from '../base/json.ts';
import type { KubeClient, PatchOptions } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasStatus, isStale, namesDroppedVersion, unanswered } from '../kube/errors.ts';
import { groupKindOf, isDefinition, type LiveObject, type Manifest, type ObjectRef } from '../kube/manifest.ts';
import type { Context } from './context.ts';
import type { Catalog } from './live/catalog.ts';
import { at, withLiveValues, without } from './object/content.ts';
import { clashesIn, foreignFieldsIn, removalOf, replacementOf, roomForAnnotations } from './object/foreign-fields.ts';
import { reclaim } from './object/managed-fields.ts';
import { fieldManagerOf, type Mark } from './object/marks.ts';
import { isReady } from './object/readiness.ts';

/** A `uid` or `resourceVersion` in the body is a precondition. */
export interface Apply {
  resource: Resource;
  body: Manifest;
  mark?: Mark;
  /** The object, if it has been read. */
  live?: LiveObject;
  /** Pointers to what the apply will leave behind, and must go. */
  leftovers?: string[];
}

/** All that a pass writes goes through one of these. In a plan nothing is written, and no object comes back. */
export interface Writer {
  /** Whether someone will review the result, and so must see each update's fields and each deletion that is held. */
  readonly explains: boolean;
  create(apply: Apply): Promise<LiveObject | undefined>;
  update(apply: Apply): Promise<LiveObject | undefined>;
  patch(resource: Resource, object: ObjectRef, patch: JsonMap, options?: PatchOptions): Promise<LiveObject | undefined>;
  /** Creates an object that will not be ours. */
  post(resource: Resource, object: Manifest): Promise<void>;
  /** Ask just before deleting: is the lease still ours, and is the input still the newest? */
  mayDelete(owner?: string, isShared?: boolean, objects?: ObjectRef[]): Promise<boolean>;
  delete(
    resource: Resource,
    object: ObjectRef,
    preconditions: { uid: string; resourceVersion?: string },
  ): Promise<void>;
  /** Makes a change to our own state. */
  store(change: () => Promise<unknown>): Promise<void>;
  /** Whether an object was refused only because earlier writes have not really been made. */
  excuses(manifest: Manifest, error: unknown): boolean;
}

const ESTABLISHED_WITHIN_MS = 10_000;

export function clusterWriter({ client, identity }: Context, catalog: Catalog, mayDelete: Writer['mayDelete']): Writer {
  /** Also removes what an apply alone would leave behind. */
  async function apply(request: Apply): Promise<LiveObject> {
    const { resource, body, mark } = request;
    const reclaimed = async (object: LiveObject): Promise<LiveObject> => {
      const managedFields = mark && reclaim(object, fieldManagerOf(identity))?.managedFields;
      if (!managedFields) return object;
      const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields };
      return applyAgain(client, request, await client.patch(resource, object, { metadata }));
    };
    let object = await reclaimed(await serverSideApply(client, request, false));
    const left = (request.leftovers ?? []).filter((path) => at(object, path) !== undefined);
    const foreign = [...foreignFieldsIn(object, body, mark), ...left.toReversed()];
    // The server books a default that takes a leftover's place to us, but not to our apply.
    if (foreign.length > 0) object = await reclaimed(await client.patch(resource, object, removalOf(object, foreign)));
    if (!isDefinition(object)) return object;
    catalog.define(object);
    return established(client, resource, object);
  }

  return {
    explains: false,
    create: apply,
    update: apply,
    patch: (...patch) => client.patch(...patch),
    async post(resource, object) {
      await client.create(resource, object);
      if (isDefinition(object)) catalog.define(object);
    },
    mayDelete,
    delete: (...deletion) => client.delete(...deletion),
    store: async (change) => void (await change()),
    excuses: () => false,
  };
}

/** On an object which we created and have read, it first clears whatever would make the result invalid. */
export async function serverSideApply(client: KubeClient, request: Apply, dryRun: boolean): Promise<LiveObject> {
  const { resource, body, mark, live } = request;
  try {
    return await client.apply(resource, body, dryRun);
  } catch (refusal) {
    if (live && !dryRun && namesDroppedVersion(refusal)) {
      const { resourceVersion, managedFields: entries = [] } = live.metadata;
      const isDropped = (apiVersion: unknown): boolean => refusal.message.endsWith(`: ${apiVersion}`);
      const managedFields = entries.map((entry) =>
        isDropped(entry.apiVersion) ? { ...entry, apiVersion: live.apiVersion } : entry,
      );
      return applyAgain(
        client,
        request,
        await client.patch(resource, live, { metadata: { resourceVersion, managedFields } }),
      );
    }
    if (!live || mark?.provenance !== 'created') throw refusal;
    for await (const patch of clearingsOf(client, request, live, refusal)) {
      const cleared = await client.patch(resource, live, patch, { dryRun }).catch((error) => {
        if (!hasStatus(error, 422) || isStale(error)) throw error;
      });
      if (cleared) return dryRun ? cleared : applyAgain(client, request, cleared);
    }
    // The template itself is invalid, and the first refusal says why.
    throw refusal;
  }
}

/** The patches to try. Ours replaces what clashes or, if that is not enough, each part of the spec that the template sets. */
async function* clearingsOf(
  client: KubeClient,
  { resource, body }: Apply,
  live: LiveObject,
  refusal: unknown,
): AsyncGenerator<JsonMap[]> {
  const room = roomForAnnotations(refusal, live, body);
  if (room) yield room;
  const clashes = clashesIn(refusal);
  if (clashes.length === 0) return;
  const parts = Object.keys(isMap(body.spec) ? body.spec : {}).map((key) => toPointer(['spec', key]));
  for (const pointers of [clashes, [...parts, ...clashes]]) {
    // A dry run cannot build on another. So the rest of the apply is worked out first, and goes into the same patch.
    const rest = await client.apply(resource, withLiveValues(body, live, pointers), true).catch(unanswered);
    if (rest || pointers !== clashes)
      yield replacementOf(live, withLiveValues(rest ? withoutMadeUp(rest, [live, body]) : live, body, pointers));
  }
}

/** A dry run makes up the addresses and ports that it gives a Service. Those that the `sources` have are real. */
function withoutMadeUp(object: LiveObject, sources: Manifest[]): LiveObject {
  const allocatedIn = (service: Manifest): string[] => [
    ...Object.keys(at(service, '/spec/ports') ?? []).map((index) => `/spec/ports/${index}/nodePort`),
    ...['clusterIP', 'clusterIPs', 'healthCheckNodePort'].map((key) => `/spec/${key}`),
  ];
  if (groupKindOf(object) !== 'Service') return object;
  const real = sources.flatMap((source) => allocatedIn(source).map((path) => String(at(source, path))));
  return without(
    object,
    allocatedIn(object).filter((path) => !real.includes(String(at(object, path)))),
  );
}

function applyAgain(client: KubeClient, { resource, body }: Apply, over: LiveObject): Promise<LiveObject> {
  const { uid, resourceVersion } = over.metadata;
  return client.apply(resource, { ...body, metadata: { ...body.metadata, uid, resourceVersion } });
}

/** It takes a moment, and its resources would otherwise wait for a whole pass. */
async function established(client: KubeClient, resource: Resource, definition: LiveObject): Promise<LiveObject> {
  const deadline = Date.now() + ESTABLISHED_WITHIN_MS;
  let current = definition;
  while (!isReady(current) && Date.now() < deadline) {
    await sleep(25);
    current = (await client.get(resource, definition)) ?? current;
  }
  return current;
}
