import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../../base/json.ts';
import type { RenderedObject } from '../../../engine/source.ts';
import { isSecret, keyOf, type Manifest } from '../../../kube/manifest.ts';
import { fieldsOf, rewriteFields } from './fields.ts';
import { carriedOver, type Generated } from './random-text.ts';

/** A program's output, with its random fields decided. */
export interface Settled {
  objects: RenderedObject[];
  /** By object and path. It outlives the field, so that a part that is switched off and on again keeps its password. */
  generated: Record<string, Generated>;
  /** Generated text that is both in a Secret and in some other object. */
  exposed: string[];
}

/** Where earlier values are to be had. */
export interface Past {
  before?: Settled;
  live?(object: Manifest): Promise<Manifest | undefined>;
}

interface RandomField {
  id: string;
  object: RenderedObject;
  first: Json;
  second: Json;
  earlier?: Generated;
}

/** Shorter text could be in another field by chance. */
const DISTINCTIVE = 8;
const POD_ANNOTATION = ' /spec/template/metadata/annotations/';

/** Gives each field in which two runs differ the value that was stored or, failing that, the one that is live. */
export async function settle([objects = [], twins]: RenderedObject[][], past: Past): Promise<Settled> {
  const generated = { ...past.before?.generated };
  if (!twins && Object.keys(generated).length === 0) return { objects, generated, exposed: [] };
  const ids = idsOf(objects, twins ?? objects);
  const fields: RandomField[] = [];
  for (const [object, { id, twin }] of ids) {
    const others = fieldsOf(twin);
    let live: Promise<Map<string, Json> | undefined> | undefined;
    for (const [path, first] of fieldsOf(object.manifest)) {
      const field = { id: `${id} ${path}`, object, first, second: others.get(path) ?? first };
      const stored = generated[field.id];
      delete generated[field.id];
      if (isDeepStrictEqual(first, field.second)) continue;
      if (!stored) live ??= past.live?.(object.manifest).then((found) => found && fieldsOf(found));
      const value = (await live)?.get(path);
      fields.push({ ...field, earlier: stored ?? (value === undefined ? undefined : { value }) });
    }
  }

  const decided = decide(fields);
  const fill = (): RenderedObject[] =>
    Array.from(ids, ([object, { id }]) => {
      if (!fields.some((field) => field.object === object)) return object;
      const manifest = rewriteFields(object.manifest, (path, value) => decided.get(`${id} ${path}`)?.value ?? value);
      return { ...object, manifest, sensitive: true };
    });
  // A checksum of a Secret with a random part is random too, and is there to restart the pods when the rest changes.
  if (past.before && !isDeepStrictEqual(settingsIn(fill()), settingsIn(past.before.objects))) {
    for (const { id, first } of fields) if (id.includes(POD_ANNOTATION)) decided.set(id, { value: first });
  }
  const all = { ...generated, ...Object.fromEntries(decided) };
  return { objects: fill(), generated: all, exposed: exposedAmong(fields, decided) };
}

/** An object whose name is random is known by its place in its template. */
function idsOf(
  objects: RenderedObject[],
  twins: RenderedObject[],
): Map<RenderedObject, { id: string; twin: Manifest }> {
  const byKey = new Map(twins.map(({ manifest }) => [keyOf(manifest), manifest]));
  return new Map(
    objects.map((object) => {
      const twin = byKey.get(keyOf(object.manifest));
      if (twin) return [object, { id: keyOf(twin), twin }];
      const isSibling = ({ origin, manifest }: RenderedObject): boolean =>
        origin === object.origin && manifest.kind === object.manifest.kind;
      const place = objects.filter(isSibling).indexOf(object);
      const id = `${object.origin}#${object.manifest.kind}#${place}`;
      return [object, { id, twin: (twins.filter(isSibling)[place] ?? object).manifest }];
    }),
  );
}

/** A new field that repeats the random text of an older one gets what the older one has kept. */
function decide(fields: RandomField[]): Map<string, Generated> {
  const replacements = new Map<string, string>();
  for (const { first, second, earlier } of fields.filter((field) => field.earlier)) {
    const [fresh, kept] = [carriedOver(first, second, undefined), carriedOver(first, second, earlier)].map(textsOf);
    for (const [place, text] of (fresh ?? []).entries()) {
      const replacement = place === 0 || fresh?.length === kept?.length ? kept?.[place] : undefined;
      if (replacement === undefined || text.length < DISTINCTIVE) continue;
      replacements.set(text, replacement).set(base64Of(text), base64Of(replacement));
    }
  }
  const borrowed = (value: Json): Generated | undefined =>
    typeof value === 'string'
      ? { value: [...replacements].reduce((text, [fresh, kept]) => text.split(fresh).join(kept), value) }
      : undefined;
  return new Map(
    fields.map(({ id, first, second, earlier }) => [id, carriedOver(first, second, earlier ?? borrowed(first))]),
  );
}

function exposedAmong(fields: RandomField[], decided: Map<string, Generated>): string[] {
  const textsIn = (secrets: boolean): string[] =>
    fields.filter(({ object }) => isSecret(object.manifest) === secrets).flatMap(({ id }) => textsOf(decided.get(id)));
  const elsewhere = textsIn(false).join('\n');
  return [...new Set(textsIn(true))].filter((text) => text.length >= DISTINCTIVE && elsewhere.includes(text));
}

function settingsIn(objects: RenderedObject[]): unknown[] {
  return objects
    .filter(({ manifest }) => isSecret(manifest) || manifest.kind === 'ConfigMap')
    .map(({ manifest }) => [manifest.data, manifest.stringData, manifest.binaryData]);
}

/** The whole text, and then each random word. */
function textsOf(generated: Generated | undefined): string[] {
  return typeof generated?.value === 'string' ? [generated.value, ...(generated.words ?? [])] : [];
}

function base64Of(text: string): string {
  return Buffer.from(text, 'latin1').toString('base64');
}
