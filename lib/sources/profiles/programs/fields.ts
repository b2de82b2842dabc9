import { isMap, type Json, toPointer, valueAt } from '../../../base/json.ts';
import { normalized } from '../../../engine/object/content.ts';
import { isSecret, type Manifest } from '../../../kube/manifest.ts';

/** Each scalar of an object by its path, with a Secret's data decoded. */
export function fieldsOf(manifest: Manifest, steady?: Set<Json>): Map<string, Json> {
  const fields = new Map<string, Json>();
  rewriteFields(manifest, steady, (path, value) => {
    fields.set(path, value);
    return value;
  });
  return fields;
}

/** A copy with each scalar replaced. `rewrite` sees them as `fieldsOf` gives them. */
export function rewriteFields(
  manifest: Manifest,
  steady: Set<Json> | undefined,
  rewrite: (path: string, value: Json) => Json,
): Manifest {
  const visit = (value: Json | undefined, path: string): Json => {
    const below = (item: Json | undefined, key: string): Json => visit(item, path + toPointer([key]));
    if (Array.isArray(value)) return keysOf(value, steady).map((key, index) => below(value[index], key));
    if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, below(item, key)]));
    if (typeof value !== 'string' || !isSecret(manifest) || !path.startsWith('/data/'))
      return rewrite(path, value ?? null);
    const plain = Buffer.from(value, 'base64').toString('latin1');
    const rewritten = rewrite(path, plain);
    return rewritten === plain ? value : Buffer.from(String(rewritten), 'latin1').toString('base64');
  };
  return visit(normalized(manifest), '') as Manifest;
}

/** The names that two runs agree on. An item of a list with any other name is known by its place. */
export function steadyNames(one: Manifest, other: Manifest): Set<Json> {
  const namesIn = (manifest: Manifest): Set<Json> =>
    new Set([...fieldsOf(manifest)].filter(([path]) => path.endsWith('/name')).map(([, name]) => name));
  return namesIn(one).intersection(namesIn(other));
}

/** Names, where they tell the items apart, since positions shift when a chart changes. */
function keysOf(items: Json[], steady: Set<Json> | undefined): string[] {
  const names = items.map((item) => valueAt(item, 'name')).filter((name) => typeof name === 'string');
  if (new Set(names).size !== items.length) return Object.keys(items);
  const varying = names.filter((name) => steady && !steady.has(name));
  return names.map((name) => (varying.includes(name) ? `#${varying.indexOf(name)}` : name));
}
