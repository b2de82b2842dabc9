import { setImmediate as yieldToIo } from 'node:timers/promises';
import pLimit from 'p-limit';
import { mustBackOff } from '../../base/back-off.ts';
import type { Digest } from '../../base/digest.ts';
import { UnreachableError } from '../../kube/errors.ts';
import {
  isDefinition,
  isNamespace,
  keyOf,
  type Manifest,
  namespaceNamed,
  type ObjectRef,
  type TypeRef,
} from '../../kube/manifest.ts';
import { MOST_IN_FLIGHT } from '../../kube/throttle.ts';
import type { Context } from '../context.ts';
import { type Catalog, typesAmong } from '../live/catalog.ts';
import { ANNOTATIONS } from '../object/annotations.ts';
import { normalized } from '../object/content.ts';
import { type Problem, problemOf } from '../result.ts';
import type { Adoption, Feature, NamespaceClaim, RenderedObject, Step } from '../source.ts';
import { adoptionOf } from './adoption.ts';
import type { OwnerRun } from './owners.ts';

/** One object as one owner wants it. */
export interface DesiredObject extends RenderedObject {
  key: string;
  run: OwnerRun;
  step: Step;
  /** Covers all that decides what the live object should be. */
  digest: string;
  ignored: readonly string[];
  readiness?: string;
  /** If the object is a namespace that the owner lives in. */
  claim?: NamespaceClaim;
  /** A claimed namespace that no template describes. Any description that another owner has of it will do. */
  implicit?: boolean;
  /** A namespace that keeps the Pod Security labels which we gave it, though its manifest lacks them. */
  keepsPodSecurity?: boolean;
  /** What becomes of an object of its name that is not ours. */
  adopt?: Adoption;
}

export interface Rendered {
  runs: OwnerRun[];
  kinds: TypeRef[];
  problems: Problem[];
}

const RENDERS_BETWEEN_PAUSES = 25;
const OWNERS_BETWEEN_PAUSES = 500;
const NO_PATHS: readonly string[] = [];

/** Finds out what each owner wants. Without a catalog, no cluster is asked which kinds have a namespace. */
export async function render(
  context: Pick<Context, 'digest' | 'now' | 'signal' | 'abort' | 'giveWay'> & { adoptNamespaces?: string[] },
  listed: OwnerRun[],
  catalog?: Catalog,
): Promise<Rendered> {
  const { digest, now, signal, giveWay = yieldToIo } = context;
  const problems: Problem[] = [];
  const runs = listed.map((run) => ({ ...run }));
  const renderOne = async (run: OwnerRun): Promise<void> => {
    try {
      signal.throwIfAborted();
      // Older input than is applied says nothing about what the owner wants now.
      if (run.skipped !== 'superseded') run.rendering = await run.owner.render();
    } catch (error) {
      if (error instanceof UnreachableError) context.abort(error);
      if (signal.aborted) run.skipped = 'stopped';
      else problems.push({ ...problemOf(error), owner: run.owner.id, halts: true });
    }
  };
  const renders: Promise<void>[] = [];
  const limit = pLimit(MOST_IN_FLIGHT);
  for (const run of runs) {
    // The snapshot's requests go on meanwhile, if they get a turn.
    if (renders.push(limit(renderOne, run)) % RENDERS_BETWEEN_PAUSES === 0) await giveWay();
  }
  await Promise.all(renders);

  const manifests = runs
    .flatMap(({ rendering }) => rendering?.steps ?? [])
    .flatMap(({ objects }) => objects.map(({ manifest }) => manifest));
  const kinds = typesAmong(manifests);
  await catalog?.learn(kinds, manifests.filter(isDefinition));
  for (const [index, run] of runs.entries()) {
    if ((index + 1) % OWNERS_BETWEEN_PAUSES === 0) await context.giveWay?.();
    run.objects = desiredObjectsOf(run, digest, catalog);
    for (const object of run.objects) object.adopt = adoptionOf(object, context.adoptNamespaces ?? []);
    const { failures } = run.summary ?? {};
    if (failures && mustBackOff(failures, inputOf(run, digest), now)) run.skipped ??= 'backing off';
  }
  return { runs, kinds, problems };
}

/** A digest of all that the owner wants, or of one feature's share. */
export function inputOf({ objects }: OwnerRun, digest: Digest, only?: Feature): string {
  return digest(objects.filter(({ step }) => step.feature === (only ?? step.feature)).map((each) => each.digest));
}

/** The keys of all that the owners want. */
export function wantedBy(runs: OwnerRun[]): Set<string> {
  const keys = new Set<string>();
  for (const { objects } of runs) for (const { key } of objects) keys.add(key);
  return keys;
}

export function hasUnwanted(run: OwnerRun, objects: ObjectRef[]): boolean {
  const wanted = wantedBy([run]);
  return objects.some((object) => !wanted.has(keyOf(object)));
}

export function ignoredPathsOf({ ignore = [] }: Step, { kind, metadata }: Manifest): string[] {
  return ignore
    .filter((rule) => (rule.kind ?? kind) === kind && (rule.name ?? metadata.name) === metadata.name)
    .flatMap(({ paths }) => paths);
}

function desiredObjectsOf(run: OwnerRun, digestOf: Digest, catalog?: Catalog): DesiredObject[] {
  const { steps = [], namespaces = [], offersPodSecurity } = run.rendering ?? {};
  const desire = (step: Step, object: RenderedObject): DesiredObject => {
    const manifest = withoutStrayNamespace(normalized(object.manifest), catalog);
    const ignored = step.ignore?.length ? ignoredPathsOf(step, manifest) : NO_PATHS;
    const readiness =
      manifest.metadata.annotations?.[ANNOTATIONS.ready] ??
      step.readiness?.find(({ kind }) => kind === manifest.kind)?.expression;
    const keepsPodSecurity = offersPodSecurity && isNamespace(manifest);
    const digest = digestOf(keepsPodSecurity ? [manifest, ignored, readiness, true] : [manifest, ignored, readiness]);
    const { origin, sensitive } = object;
    return {
      manifest,
      origin,
      sensitive,
      key: keyOf(manifest),
      run,
      step,
      digest,
      ignored,
      readiness,
      keepsPodSecurity,
      // Set later. An object that grows takes more room.
      adopt: undefined,
      claim: undefined,
    };
  };
  const objects = steps.flatMap((step) => step.objects.map((object) => desire(step, object)));

  for (const claim of namespaces) {
    const described = objects.find(({ manifest }) => isNamespace(manifest) && manifest.metadata.name === claim.name);
    if (described) {
      described.claim = claim;
      continue;
    }
    const inside = objects.filter(({ manifest }) => manifest.metadata.namespace === claim.name);
    const written = inside.filter((each) => each.step.mode !== 'report');
    const step = (written.find((each) => each.step.adopt) ?? written[0] ?? inside[0])?.step;
    if (step) {
      const manifest = namespaceNamed(claim.name);
      objects.push({ ...desire(step, { manifest, origin: `profile ${step.profile}` }), claim, implicit: true });
    }
  }
  return objects;
}

function withoutStrayNamespace(manifest: Manifest, catalog?: Catalog): Manifest {
  if (manifest.metadata.namespace === undefined || catalog?.isNamespaced(manifest) !== false) return manifest;
  const { namespace: _, ...metadata } = manifest.metadata;
  return { ...manifest, metadata };
}
