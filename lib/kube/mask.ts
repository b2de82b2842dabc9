import { isMap, type Json } from '../base/json.ts';
import { isSecret, type Manifest } from './manifest.ts';
import { MASK, type Redactor } from './redactor.ts';

/** The object with a Secret's keys kept and its values masked. */
export function maskSecretData(manifest: Manifest): Manifest {
  if (!isSecret(manifest)) return manifest;
  const masked = { ...manifest };
  for (const field of ['data', 'stringData']) {
    const data = manifest[field];
    if (data) masked[field] = isMap(data) ? Object.fromEntries(Object.keys(data).map((key) => [key, MASK])) : MASK;
  }
  return masked;
}

/** For a program's output, where nothing tells which scalars a secret went into but their text. */
export function maskKnownSecrets(manifest: Manifest, redactor: Redactor): Manifest {
  const mask = (value: Json | undefined): Json => {
    if (Array.isArray(value)) return value.map(mask);
    if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [redactor.mask(k), mask(v)]));
    const text = typeof value === 'string' ? value : JSON.stringify(value ?? null);
    return redactor.mask(text) === text ? (value ?? null) : MASK;
  };
  return mask(manifest) as Manifest;
}
