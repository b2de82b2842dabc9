import { runOf } from '../engine/desired/owners.ts';
import { type DesiredObject, render } from '../engine/desired/render.ts';
import { resolve } from '../engine/desired/resolve.ts';
import { compileReadiness } from '../engine/object/readiness.ts';
import { type Problem, problemOf } from '../engine/result.ts';
import type { RenderedObject } from '../engine/source.ts';
import { keyOf } from '../kube/manifest.ts';
import { ownerFilterOf, type Scope } from './scope.ts';
import { type SourceContext, workspaceSources } from './sources.ts';

export interface Rendered {
  owners: number;
  objects: (RenderedObject & { owner: string })[];
  errors: { owner: string; message: string }[];
}

/** What the workspace produces for one cluster, resolved as a pass over an empty one would, but without asking it. */
export async function renderCluster(context: SourceContext, scope: Scope): Promise<Rendered> {
  const { fleet, workspace, redactor } = context;
  const inScope = ownerFilterOf(scope) ?? (() => true);
  const listed = await Promise.all(
    workspaceSources(context).map(async (source) =>
      (await source.owners()).filter(({ id }) => inScope(id)).map((owner) => runOf({}, owner, source)),
    ),
  );
  const offline = {
    digest: await fleet.digest(),
    now: Date.now(),
    signal: new AbortController().signal,
    abort: () => undefined,
  };
  const { runs, problems: unrendered } = await render(offline, listed.flat());
  const { objects, problems: conflicts } = resolve(
    { identity: fleet.identityIn(workspace) },
    runs,
    new Map(),
    new Map(),
  );
  const unready = await Promise.all(objects.flatMap(({ agreeing }) => agreeing).map(checkReadiness));
  const problems = [...unrendered, ...conflicts, ...unready.flat()];
  const byOwner = Map.groupBy(problems, ({ owner }) => owner);
  const chosen = new Set(objects.map(({ desired }) => `${desired.run.owner.id} ${desired.key}`));
  return {
    owners: runs.length,
    // As they were written, which is not always as they are sent.
    objects: runs.flatMap(({ owner: { id }, rendering }) =>
      (rendering?.steps ?? [])
        .flatMap((step) => step.objects)
        .flatMap((object) => (chosen.has(`${id} ${keyOf(object.manifest)}`) ? { ...object, owner: id } : [])),
    ),
    errors: runs.flatMap(({ owner: { id } }) =>
      [...new Set(byOwner.get(id)?.map(({ message }) => redactor.mask(message)))].map((message) => ({
        owner: id,
        message,
      })),
    ),
  };
}

async function checkReadiness({ readiness, step, origin, sensitive, run }: DesiredObject): Promise<Problem[]> {
  const place = step.readiness?.some(({ expression }) => expression === readiness) ? `profile ${step.profile}` : origin;
  try {
    if (readiness) await compileReadiness(readiness, place, sensitive);
    return [];
  } catch (error) {
    return [{ ...problemOf(error), owner: run.owner.id }];
  }
}
