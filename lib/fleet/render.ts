import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.ts';
import { ANNOTATIONS } from '../engine/object/annotations.ts';
import { compileReadiness } from '../engine/object/readiness.ts';
import { collisionWith, describeConflict } from '../engine/ownership.ts';
import type { Owner, RenderedObject, Rendering } from '../engine/source.ts';
import { keyOf } from '../kube/manifest.ts';
import { type SourceContext, workspaceSources } from './profile-sources.ts';
import { ownerFilterOf, type Scope } from './scope.ts';

export interface Rendered {
  owners: number;
  objects: (RenderedObject & { owner: string })[];
  errors: { owner: string; message: string }[];
}

const RENDERS_AT_ONCE = 16;

/** What the workspace produces for one cluster, without asking it. With no incumbent to go by, the first owner wins. */
export async function renderCluster(context: SourceContext, scope: Scope): Promise<Rendered> {
  const inScope = ownerFilterOf(scope);
  const listed = await Promise.all(workspaceSources(context).map((source) => source.owners()));
  const owners = listed.flat().filter(({ id }) => inScope?.(id) ?? true);
  const renderings = await pLimit(RENDERS_AT_ONCE).map(owners, async (owner) => ({
    owner: owner.id,
    result: await attempt(owner),
  }));

  const errors: Rendered['errors'] = [];
  const objects = new Map<string, Rendered['objects'][number]>();
  const namespaces = new Map<string, { owner: string; exclusive: boolean }>();
  for (const { owner, result } of renderings) {
    const refusal = typeof result === 'string' ? result : claimNamespaces(owner, result, namespaces);
    if (refusal) errors.push({ owner, message: context.redactor.mask(refusal) });
    if (refusal || typeof result === 'string') continue;
    for (const object of result.steps.flatMap((step) => step.objects)) {
      const first = objects.get(keyOf(object.manifest));
      if (!first) objects.set(keyOf(object.manifest), { ...object, owner });
      else if (!isDeepStrictEqual(first.manifest, object.manifest)) {
        errors.push({ owner, message: describeConflict(object.manifest, { owner, origin: object.origin }, first) });
      }
    }
  }
  return { owners: owners.length, objects: [...objects.values()], errors };
}

/** The rendering, or why there is none. */
async function attempt(owner: Owner): Promise<Rendering | string> {
  try {
    const rendering = await owner.render();
    for (const { objects, readiness = [], profile } of rendering.steps) {
      for (const { expression } of readiness) await compileReadiness(expression, `profile ${profile}`);
      for (const { manifest, origin } of objects) {
        const expression = manifest.metadata.annotations?.[ANNOTATIONS.ready];
        if (expression) await compileReadiness(expression, origin);
      }
    }
    return rendering;
  } catch (error) {
    return messageOf(error);
  }
}

function claimNamespaces(
  owner: string,
  { namespaces = [] }: Rendering,
  taken: Map<string, { owner: string; exclusive: boolean }>,
): string | undefined {
  for (const claim of namespaces.filter(({ use }) => use !== 'literal')) {
    const incumbent = taken.get(claim.name) ?? { owner, exclusive: claim.use === 'exclusive' };
    const collision = collisionWith(incumbent, owner, claim);
    if (collision) return `Namespace ${claim.name}: ${collision}`;
    taken.set(claim.name, incumbent);
  }
  return undefined;
}
