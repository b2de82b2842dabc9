import { isMap } from '../base/json.ts';
import { isSecret, type Manifest } from './manifest.ts';
import { MASK } from './redactor.ts';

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
