import { hasStatus, UnknownKindError } from '../kube/errors.ts';
import { groupKindOf, isDefinition, keyOf, type Manifest, namespaceNamed } from '../kube/manifest.ts';
import type { Context } from './context.ts';
import { kindDefinedBy } from './live/catalog.ts';
import type { Writer } from './write.ts';

/** For `plan`. An update has had its dry run by now, to find its fields, so only a creation is sent. */
export function dryRunWriter({ client }: Context): Writer {
  const created = new Map<string, string>();
  const deleted = new Set<string>();
  const defined = new Set<string>();
  const define = (object: Manifest): undefined => void (isDefinition(object) && defined.add(kindDefinedBy(object)));
  return {
    explains: true,
    async create({ resource, body }) {
      const { name, namespace = '' } = body.metadata;
      const canBeAsked = !created.has(keyOf(namespaceNamed(namespace))) && !deleted.has(keyOf(body));
      if (canBeAsked) await client.apply(resource, body, true);
      created.set(keyOf(body), name);
      return define(body);
    },
    update: async ({ body }) => define(body),
    patch: async () => undefined,
    post: async (_, object) => define(object),
    mayDelete: async () => true,
    delete: async (_, object) => void deleted.add(keyOf(object)),
    store: async () => {},
    excuses(manifest, error) {
      if (error instanceof UnknownKindError || hasStatus(error, 422, 500)) return defined.has(groupKindOf(manifest));
      if (!hasStatus(error, 403, 404)) return false;
      const isNamed = (name: string): boolean =>
        error.message.includes(`"${name}" not found`) || error.message.includes(`name ${name} was found`);
      return created.values().some(isNamed);
    },
  };
}
