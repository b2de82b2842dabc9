import { isDeepStrictEqual } from 'node:util';
import { isMap, type Json, type JsonMap, toPointer, valueAt } from '../../base/json.ts';
import { hasStatus, isImmutable, isStale } from '../../kube/errors.ts';
import type { LiveObject, Manifest } from '../../kube/manifest.ts';
import { isClosed } from './kinds.ts';
import type { Mark } from './marks.ts';

// An apply leaves what others have added. These are the two cases in which it must go all the same.

/** The server fills in the API group of `roleRef`, and nobody can change it. */
const NOT_BODY = ['apiVersion', 'kind', 'metadata', 'status', 'roleRef'];
/** The most that the server allows one object. */
const ANNOTATION_BYTES = 256 * 1024;

/**
 * Pointers to what has been added to an object of a closed kind. It goes by content, since whoever adds a field can also
 * erase their entry in `managedFields`. Lists need no look: in these kinds an apply replaces them whole.
 */
export function foreignFieldsIn(applied: LiveObject, wanted: Manifest, mark: Mark | undefined): string[] {
  if (!isClosed(applied) || !(mark?.provenance === 'created' || mark?.isCopy)) return [];
  const exempt = wanted.aggregationRule ? [...NOT_BODY, 'rules'] : NOT_BODY;
  return Object.keys(applied).flatMap((key) =>
    exempt.includes(key) ? [] : surplusOf(applied[key], wanted[key], [key]),
  );
}

export function removalOf({ metadata }: LiveObject, pointers: string[]): JsonMap[] {
  return [pinnedTo(metadata.resourceVersion), ...pointers.map((path) => ({ op: 'remove', path }))];
}

/**
 * Our fields and the live ones can be valid apart and invalid together, as when someone has changed a Service's port or
 * a volume's type. These are pointers to each list or map that the server's refusal names.
 */
export function clashesIn(error: unknown): string[] {
  if (!hasStatus(error, 422) || isStale(error) || isImmutable(error)) return [];
  return error.causes.flatMap(({ field = '' }) => {
    const path = field.split(/[.[\]]+/).filter(Boolean);
    const parent = path.slice(0, /^\d+$/.test(path.at(-2) ?? '') ? -2 : -1);
    if (path.length === 0 || path[0] === 'metadata') return [];
    if (/^\d+$/.test(path[1] ?? '')) return [toPointer(path.slice(0, 1))];
    return [toPointer(parent.length < 2 ? path : parent)];
  });
}

/** A JSON patch that makes `live` into `wanted`, as long as nobody else has written. */
export function replacementOf(live: LiveObject, wanted: Manifest): JsonMap[] {
  const keys = Object.keys({ ...live, ...wanted }).filter((key) => !isDeepStrictEqual(live[key], wanted[key]));
  return [
    ...keys.map((key) => ({ op: 'add', path: toPointer([key]), value: wanted[key] ?? null })),
    pinnedTo(live.metadata.resourceVersion),
  ];
}

/** If others' annotations have left no room for ours, a JSON patch by which the largest of them go. */
export function roomForAnnotations(error: unknown, { metadata }: LiveObject, wanted: Manifest): JsonMap[] | undefined {
  const causes = hasStatus(error, 422) && !isStale(error) ? error.causes : [];
  if (!causes.some(({ field, message }) => field === 'metadata.annotations' && message?.startsWith('Too long')))
    return undefined;
  const ours = wanted.metadata.annotations ?? {};
  const sizeOf = (entry: string[]): number => Buffer.byteLength(entry.join(''));
  let room = ANNOTATION_BYTES - sizeOf(Object.entries(ours).flat());
  const others = Object.entries(metadata.annotations ?? {}).filter(([key]) => !Object.hasOwn(ours, key));
  const kept = others
    .sort((a, b) => sizeOf(a) - sizeOf(b))
    .filter((entry) => {
      room -= sizeOf(entry);
      return room >= 0;
    });
  const value = { ...Object.fromEntries(kept), ...ours };
  return [pinnedTo(metadata.resourceVersion), { op: 'add', path: '/metadata/annotations', value }];
}

function surplusOf(live: Json | undefined, wanted: Json | undefined, path: string[]): string[] {
  if (!isMap(live)) return live !== null && (wanted ?? null) === null ? [toPointer(path)] : [];
  const surplus = Object.keys(live).flatMap((key) => surplusOf(live[key], valueAt(wanted, key), [...path, key]));
  // An empty map that we did not send is the server's own, and a full one goes whole.
  return surplus.length > 0 && !isMap(wanted) ? [toPointer(path)] : surplus;
}

function pinnedTo(resourceVersion: string): JsonMap {
  return { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
}
