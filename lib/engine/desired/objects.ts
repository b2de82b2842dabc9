import { isNamespace, keyOf, type Manifest, namespaceNamed } from '../../kube/manifest.ts';
import type { Pass } from '../context.ts';
import { ANNOTATIONS } from '../object/annotations.ts';
import { normalized } from '../object/content.ts';
import type { NamespaceClaim, RenderedObject, Step } from '../source.ts';
import type { Work } from '../work.ts';

/** One owner's wish for one object. */
export interface Wish extends RenderedObject {
  key: string;
  work: Work;
  step: Step;
  /** Covers all that decides what the live object should be. */
  digest: string;
  ignored: string[];
  readiness?: string;
  /** If the object is a namespace that the owner lives in. */
  claim?: NamespaceClaim;
  /** A claimed namespace that no template describes. Any description that another owner has of it will do. */
  implicit?: boolean;
}

export function wishesOf(pass: Pass, work: Work): Wish[] {
  const { steps = [], namespaces = [] } = work.rendering ?? {};
  const wishFor = (step: Step, object: RenderedObject): Wish => {
    const manifest = normalized(object.manifest);
    if (pass.catalog.isNamespaced(manifest) === false) delete manifest.metadata.namespace;
    const ignored = ignoredPathsOf(step, manifest);
    const readiness =
      manifest.metadata.annotations?.[ANNOTATIONS.ready] ??
      step.readiness?.find(({ kind }) => kind === manifest.kind)?.expression;
    const digest = pass.digest([manifest, ignored, readiness]);
    const { origin, sensitive } = object;
    return { manifest, origin, sensitive, key: keyOf(manifest), work, step, digest, ignored, readiness };
  };
  const wishes = steps.flatMap((step) => step.objects.map((object) => wishFor(step, object)));

  for (const claim of namespaces) {
    const described = wishes.find(({ manifest }) => isNamespace(manifest) && manifest.metadata.name === claim.name);
    const tenants = wishes.filter(({ manifest }) => manifest.metadata.namespace === claim.name);
    const step = (tenants.find((wish) => wish.step.mode !== 'report') ?? tenants[0])?.step;
    if (described) described.claim = claim;
    else if (step) {
      const manifest = namespaceNamed(claim.name);
      wishes.push({ ...wishFor(step, { manifest, origin: `profile ${step.profile}` }), claim, implicit: true });
    }
  }
  for (const { key, digest, step } of wishes) work.wanted.set(key, { digest, feature: step.feature });
  return wishes;
}

/** Whether the wish is for other content than its owner has applied, in a place where other projects have objects too. */
export function mayChangeShared({ work, key, digest, manifest }: Wish): boolean {
  const namespace = isNamespace(manifest) ? manifest.metadata.name : manifest.metadata.namespace;
  if (work.rendering?.namespaces?.some(({ name, use }) => name === namespace && use === 'exclusive')) return false;
  return work.summary?.objects.some((object) => keyOf(object) === key && object.wanted !== digest) ?? false;
}

export function ignoredPathsOf({ ignore = [] }: Step, { kind, metadata }: Manifest): string[] {
  return ignore
    .filter((rule) => (rule.kind ?? kind) === kind && (rule.name ?? metadata.name) === metadata.name)
    .flatMap(({ paths }) => paths);
}
