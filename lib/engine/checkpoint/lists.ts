import { createHash, type Hash } from 'node:crypto';
import type { Resource } from '../../kube/discovery.ts';
import type { LiveObject, TypeRef } from '../../kube/manifest.ts';
import { versionOf } from '../../kube/versions.ts';
import type { ListDigests } from '../../state/checkpoints.ts';
import type { AppliedObject } from '../../state/summary.ts';
import { MOST_FIELDS_RECORDED } from '../apply/record-of.ts';
import type { Context } from '../context.ts';
import { type LiveMetadata, metadataOf } from '../live/snapshot.ts';
import { fingerprintOf } from '../object/content.ts';
import { additionsTo } from '../object/managed-fields.ts';
import { fieldManagerOf, selectorOf } from '../object/marks.ts';
import { failureOf, hasReadinessRule, isReady } from '../object/readiness.ts';
import type { Listed } from '../source.ts';

export const NOT_SERVED: ListDigests = { versions: 'not served' };

/** One kind as it is now, and the place from which a watch takes up. */
export interface Relisted {
  digests: ListDigests;
  listed?: Listed;
}

/** Of a kind's objects as a pass has seen them, in the order of the list. */
export function digestsOf(resource: Resource, objects: [LiveMetadata, AppliedObject | undefined][]): ListDigests {
  const [versions, contents] = [hashFor(resource), hashFor(resource)];
  for (const [listed] of objects) versions.update(versionOf(listed));
  const isSteady = ([{ uid }, recorded]: (typeof objects)[number]): boolean =>
    recorded?.uid === uid && recorded.ready && !recorded.failure && !recorded.awaited && !recorded.stillUses;
  if (!resource.hasStatus || !objects.every(isSteady)) return { versions: ended(versions) };
  for (const [listed, recorded] of objects) {
    const adders = recorded?.additions?.map((addition) => addition.slice(0, addition.indexOf(': /')));
    contents.update(contentOf(listed, recorded?.content, adders));
  }
  return { versions: ended(versions), contents: ended(contents) };
}

/** Nothing if any object of the kind has come, gone or changed, other than in a status that a pass would pass over. */
export async function relist(context: Context, type: TypeRef, before: ListDigests): Promise<Relisted | undefined> {
  const resource = await context.client.discovery.findAnyVersion(type);
  if (!resource) return before.versions === NOT_SERVED.versions ? { digests: before } : undefined;
  if (!before.isBusy) {
    const { digests, listed } = await listVersions(context, resource);
    if (digests.versions === before.versions) return { digests: before, listed };
    if (!before.contents) return undefined;
  }
  const { digests, listed } = await listContents(context, resource);
  const isBusy = digests.versions !== before.versions || undefined;
  return digests.contents === before.contents ? { digests: { ...digests, isBusy }, listed } : undefined;
}

async function listVersions({ client, identity, giveWay }: Context, resource: Resource): Promise<Relisted> {
  const versions = hashFor(resource);
  let resourceVersion = '';
  for await (const part of client.versions(resource, selectorOf(identity))) {
    versions.update(part.text);
    resourceVersion = part.resourceVersion;
    await giveWay?.();
  }
  return { digests: { versions: ended(versions) }, listed: { resource, resourceVersion } };
}

async function listContents(context: Context, resource: Resource): Promise<Relisted> {
  const [versions, contents] = [hashFor(resource), hashFor(resource)];
  let resourceVersion = '';
  for await (const page of context.client.pages(resource, { labelSelector: selectorOf(context.identity) })) {
    versions.update(page.items.map(({ metadata }) => versionOf(metadata)).join(''));
    contents.update(page.items.map((live) => liveContentOf(context, live)).join(''));
    resourceVersion = page.resourceVersion;
    await context.giveWay?.();
  }
  return { digests: { versions: ended(versions), contents: ended(contents) }, listed: { resource, resourceVersion } };
}

/** A built-in kind that was ready stays so until it fails, as in `recordOf`. */
function liveContentOf(context: Context, live: LiveObject): string {
  if (failureOf(live) || !(hasReadinessRule(live) || isReady(live))) return 'not ready';
  const additions = additionsTo(live, fieldManagerOf(context.identity)).slice(0, MOST_FIELDS_RECORDED);
  const adders = additions.map(({ manager }) => manager);
  return contentOf(metadataOf(live, context.identity), fingerprintOf(context, live), adders);
}

function contentOf(listed: LiveMetadata, fingerprint?: string, adders: string[] = []): string {
  return JSON.stringify([{ ...listed, resourceVersion: '' }, fingerprint, adders]);
}

/** A kind's version and scope are part of what a pass goes by. */
function hashFor({ apiVersion, namespaced }: Resource): Hash {
  return createHash('sha256').update(`${apiVersion} ${namespaced}\n`);
}

function ended(hash: Hash): string {
  return hash.digest('base64url').slice(0, 22);
}
