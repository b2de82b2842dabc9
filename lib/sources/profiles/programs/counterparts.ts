import type { RenderedObject } from '../../../engine/source.ts';
import { keyOf, type Manifest } from '../../../kube/manifest.ts';

/** For each object, the same one in another run. One whose name varies is known by its place in its template. */
export function counterpartsIn(others: RenderedObject[], objects: RenderedObject[]): (Manifest | undefined)[] {
  const byKey = new Map(others.map(({ manifest }) => [keyOf(manifest), manifest]));
  const keys = new Set(objects.map(({ manifest }) => keyOf(manifest)));
  const unpaired = Map.groupBy(
    others.filter(({ manifest }) => !keys.has(keyOf(manifest))),
    templateOf,
  );
  return objects.map(
    (object) => byKey.get(keyOf(object.manifest)) ?? unpaired.get(templateOf(object))?.shift()?.manifest,
  );
}

/** What an object whose name varies is stored under. */
export function placeOf(object: RenderedObject, objects: RenderedObject[]): string {
  const template = templateOf(object);
  return `${template}#${objects.filter((other) => templateOf(other) === template).indexOf(object)}`;
}

function templateOf({ origin, manifest }: RenderedObject): string {
  return `${origin}#${manifest.kind}`;
}
