import { valueAt } from '../../../base/json.ts';
import type { LiveObject } from '../../../kube/manifest.ts';
import { indexOf, type Reader } from '../reader.ts';
import { InvalidError, MissingError } from '../reasons.ts';

export const SECRETS = { apiVersion: 'v1', kind: 'Secret' };

/** Throws unless the Secret exists and is offered to Registries. */
export type SecretReader = (namespace: string | undefined, name: string) => Promise<LiveObject>;

/** Secrets that have been read, by UID and resourceVersion. */
export type SecretCache = Map<string, Promise<LiveObject | undefined>>;

const OFFERED = 'kubestamp.dev/registry-secret';

/** Lists metadata alone, and reads a Secret's data only when it is asked for and has changed. */
export async function offeredSecrets(reader: Reader, cache: SecretCache): Promise<SecretReader> {
  const listed = (await reader.follow(SECRETS, { labelSelector: `${OFFERED}=true`, metadataOnly: true })) ?? [];
  const current = new Set(listed.map(versionOf));
  for (const version of cache.keys()) if (!current.has(version)) cache.delete(version);
  const find = indexOf(listed);

  const read = (entry: LiveObject): Promise<LiveObject | undefined> => {
    const version = versionOf(entry);
    const secret = cache.get(version) ?? reader.get(entry);
    cache.set(version, secret);
    secret.catch(() => cache.delete(version));
    return secret;
  };
  return async (namespace, name) => {
    const entry = find(namespace, name);
    const secret = entry && (await read(entry));
    // It may have been replaced since the list.
    if (secret?.metadata.labels?.[OFFERED] === 'true') return secret;
    // The same words whether or not it exists, since the author may have no right to know.
    const message = `there is no Secret "${name}" in this namespace with the label ${OFFERED}: "true"; create or label it`;
    throw new MissingError('SecretNotFound', message);
  };
}

export function textIn(secret: LiveObject, key: string): string {
  const encoded = valueAt(secret, 'data', key);
  if (encoded) return Buffer.from(String(encoded), 'base64').toString();
  throw new InvalidError('InvalidSecret', `Secret "${secret.metadata.name}" has nothing under the key "${key}"`);
}

function versionOf({ metadata }: LiveObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}
