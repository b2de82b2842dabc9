import { isDeepStrictEqual } from 'node:util';
import { isMap, type Json, toPointer, valueAt } from '../../base/json.ts';
import type { RenderedObject } from '../../engine/source.ts';
import { describe, keyOf, type Manifest } from '../../kube/manifest.ts';
import type { Redactor } from '../../kube/redactor.ts';
import type { Profile } from '../../workspace/profiles.ts';

/** What one template or program says of an object. */
export interface Piece {
  object: RenderedObject;
  profile: Profile;
}

/** A whole object. It is applied with the first profile that has a piece of it. */
export interface Merged extends Piece {
  pieces: Piece[];
}

/** Joins the pieces that are of one object. Maps merge; anything else must be equal. */
export function mergePieces(pieces: Piece[], redactor: Redactor): Merged[] {
  const objects = new Map<string, Merged>();
  for (const piece of pieces) {
    const key = keyOf(piece.object.manifest);
    const earlier = objects.get(key);
    objects.set(key, earlier ? join(earlier, piece, redactor) : { ...piece, pieces: [piece] });
  }
  return [...objects.values()];
}

function join({ object, profile, pieces }: Merged, piece: Piece, redactor: Redactor): Merged {
  const { manifest, origin, sensitive } = piece.object;
  if (piece.profile.mode !== profile.mode) {
    const modes = `${object.origin} (${profile.mode}) and ${origin} (${piece.profile.mode})`;
    throw new Error(`${describe(manifest)} comes from profiles with different modes, ${modes}; give them the same`);
  }
  const conflictAt = (path: string[]): Error => {
    const rival = pieces.find((other) => (valueAt(other.object.manifest, ...path) ?? null) !== null) ?? { object };
    const field = object.sensitive || sensitive ? redactor.maskPointer(toPointer(path)) : toPointer(path);
    const both = `${rival.object.origin} and ${origin}`;
    return new Error(`${describe(manifest)}: ${both} set ${field} differently; make them agree, or set it in one`);
  };
  const merged = merge(object.manifest, manifest, [], conflictAt) as Manifest;
  return {
    object: { manifest: merged, origin: object.origin, sensitive: object.sensitive || sensitive },
    profile,
    pieces: [...pieces, piece],
  };
}

function merge(a: Json, b: Json, path: string[], conflictAt: (path: string[]) => Error): Json {
  if (a === null || b === null) return a ?? b;
  if (isMap(a) && isMap(b)) {
    const mergeKey = (key: string): Json =>
      merge(valueAt(a, key) ?? null, valueAt(b, key) ?? null, [...path, key], conflictAt);
    return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, mergeKey(key)]));
  }
  if (!isDeepStrictEqual(a, b)) throw conflictAt(path);
  return a;
}
