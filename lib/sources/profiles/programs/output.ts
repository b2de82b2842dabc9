import { type Json, valueAt } from '../../../base/json.ts';
import type { RenderedObject } from '../../../engine/source.ts';
import type { Manifest } from '../../../kube/manifest.ts';
import { Redactor } from '../../../kube/redactor.ts';
import { asManifest } from '../../../templates/manifests.ts';

/** The objects among a program's documents, with Lists unpacked. */
export function objectsIn(documents: Json[], origin: string): RenderedObject[] {
  return documents.flatMap((document) => {
    const [kind, items] = [valueAt(document, 'kind'), valueAt(document, 'items')];
    const isList = kind === 'List' || (String(kind).endsWith('List') && items !== undefined);
    if (isList && Array.isArray(items ?? [])) return objectsIn((items ?? []) as Json[], origin);
    return [{ manifest: asManifest(document, origin), origin }];
  });
}

/** Annotations that the object already has win. */
export function annotated(manifest: Manifest, additions: Record<string, string | undefined>): Manifest {
  const given = Object.entries(additions).filter((entry): entry is [string, string] => entry[1] !== undefined);
  if (given.length === 0) return manifest;
  const annotations = { ...Object.fromEntries(given), ...manifest.metadata.annotations };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/** Names are in logs, in the table and on the status page. */
export function refuseSecretNames(objects: RenderedObject[], secrets: string[], home: string): void {
  if (secrets.length === 0) return;
  const redactor = new Redactor();
  for (const secret of secrets.flatMap((text) => [text, text.toLowerCase()])) redactor.add(secret);
  for (const { manifest, origin } of objects) {
    const { apiVersion, kind, metadata } = manifest;
    const shown = [apiVersion, kind, metadata.name, metadata.namespace ?? home].filter((name) => name !== home);
    if (shown.every((name) => redactor.mask(name) === name)) continue;
    const object = redactor.mask(`${kind} ${metadata.name}`);
    throw new Error(
      `${origin}: a secret is in the name or namespace of ${object}, which all can see; use a plain value`,
    );
  }
}
