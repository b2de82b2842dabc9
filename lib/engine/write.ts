import { setTimeout as sleep } from 'node:timers/promises';
import type { Resource } from '../kube/discovery.ts';
import { hasStatus } from '../kube/errors.ts';
import { isDefinition, type LiveObject, type Manifest } from '../kube/manifest.ts';
import type { Pass } from './context.ts';
import type { Job } from './job.ts';
import { withLiveValues } from './object/content.ts';
import { clearingOf, removalOf, straysIn } from './object/foreign-fields.ts';
import { reclaim } from './object/managed-fields.ts';
import { fieldManagerOf, type Mark, markOf, withMark } from './object/marks.ts';
import { isReady } from './object/readiness.ts';

export interface Preconditions {
  uid?: string;
  resourceVersion?: string;
}

/**
 * No object has this version, and the server checks a version only against an object that exists. So an apply that
 * names it creates the object or fails with a conflict: one request, and it can overwrite nothing.
 */
export const MUST_NOT_EXIST: Preconditions = { resourceVersion: '1' };

const ESTABLISHED_WITHIN_MS = 10_000;

export function bodyOf(manifest: Manifest, mark: Mark | undefined, preconditions: Preconditions): Manifest {
  const marked = mark ? withMark(manifest, mark) : manifest;
  return { ...marked, metadata: { ...marked.metadata, ...preconditions } };
}

/** The body for an object that we have read. */
export function bodyOver({ wish }: Job, live: LiveObject, mark: Mark | undefined): Manifest {
  const { uid, resourceVersion } = live.metadata;
  // What we decided from reading it holds only while it stays as it was: its ignored values, and that we may take it.
  const pinned = wish.ignored.length > 0 || !markOf(live);
  return bodyOf(withLiveValues(wish.manifest, live, wish.ignored), mark, pinned ? { uid, resourceVersion } : { uid });
}

/** Applies the body, and removes what an apply alone would leave behind. */
export async function write(job: Job, body: Manifest, mark: Mark, live?: LiveObject): Promise<LiveObject> {
  const { pass, resource } = job;
  let object = await applyOver(job, body, mark, live, false);
  const managedFields = reclaim(object, fieldManagerOf(pass.identity))?.managedFields;
  if (managedFields) {
    const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields };
    object = await applyAgain(job, body, await pass.client.patch(resource, object, { metadata }));
  }
  const strays = straysIn(object, body, mark);
  if (strays.length > 0) object = await pass.client.patch(resource, object, removalOf(object, strays));
  return isDefinition(object) ? established(pass, resource, object) : object;
}

/** An apply that, on an object which we created and have read, first clears whatever makes the result invalid. */
export async function applyOver(
  job: Job,
  body: Manifest,
  mark: Mark | undefined,
  live: LiveObject | undefined,
  dryRun: boolean,
): Promise<LiveObject> {
  const { pass, resource } = job;
  try {
    return await pass.client.apply(resource, body, dryRun);
  } catch (refusal) {
    const clearing = live && mark?.origin === 'created' && clearingOf(refusal, live, body);
    if (!clearing) throw refusal;
    const cleared = await pass.client.patch(resource, live, clearing, { dryRun }).catch((error) => {
      // Then the template itself is invalid, and the first refusal says why.
      throw hasStatus(error, 422) ? refusal : error;
    });
    return dryRun ? cleared : applyAgain(job, body, cleared);
  }
}

function applyAgain({ pass, resource }: Job, body: Manifest, { metadata }: LiveObject): Promise<LiveObject> {
  return pass.client.apply(
    resource,
    bodyOf(body, undefined, { uid: metadata.uid, resourceVersion: metadata.resourceVersion }),
  );
}

/** It takes a moment, and its resources would otherwise wait for a whole pass. */
async function established(pass: Pass, resource: Resource, definition: LiveObject): Promise<LiveObject> {
  const deadline = Date.now() + ESTABLISHED_WITHIN_MS;
  let current = definition;
  while (!isReady(current) && Date.now() < deadline) {
    await sleep(25);
    current = (await pass.client.get(resource, definition)) ?? current;
  }
  return current;
}
