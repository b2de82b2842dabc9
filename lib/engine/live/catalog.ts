import { setTimeout as sleep } from 'node:timers/promises';
import { valueAt } from '../../base/json.ts';
import { once } from '../../base/memo.ts';
import type { Discovery, Resource } from '../../kube/discovery.ts';
import { UnreachableError } from '../../kube/errors.ts';
import { groupKindOf, type Manifest, type TypeRef } from '../../kube/manifest.ts';

const SERVED_WITHIN_MS = 10_000;

/** The kinds that one pass deals in: those that the cluster serves, and those that the pass's own CRDs will add. */
export class Catalog {
  readonly #discovery: Discovery;
  readonly #namespaced = new Map<string, boolean>();
  readonly #defined = new Set<string>();
  readonly #resources = new Map<string, Promise<Resource>>();

  constructor(discovery: Discovery) {
    this.#discovery = discovery;
  }

  async learn(types: TypeRef[], definitions: Manifest[]): Promise<void> {
    for (const definition of definitions) {
      this.#namespaced.set(kindDefinedBy(definition), valueAt(definition, 'spec', 'scope') !== 'Cluster');
    }
    const lookUps = types.map(async (type) => {
      // An API group that does not answer fails its own objects, later.
      const resource = await this.#discovery.findAnyVersion(type).catch((error) => {
        if (error instanceof UnreachableError) throw error;
      });
      if (resource) this.#namespaced.set(groupKindOf(type), resource.namespaced);
    });
    await Promise.all(lookUps);
  }

  /** Unknown for a kind that is neither served nor defined. */
  isNamespaced(type: TypeRef): boolean | undefined {
    return this.#namespaced.get(groupKindOf(type));
  }

  /** Notes that the pass has written this CRD. */
  define(definition: Manifest): void {
    this.#defined.add(kindDefinedBy(definition));
    this.#resources.clear();
  }

  resourceOf(type: TypeRef): Promise<Resource> {
    return once(this.#resources, `${type.apiVersion} ${type.kind}`, () => this.#resolve(type));
  }

  async #resolve(type: TypeRef): Promise<Resource> {
    const deadline = Date.now() + SERVED_WITHIN_MS;
    while (this.#defined.has(groupKindOf(type)) && Date.now() < deadline) {
      this.#discovery.doubt();
      if (await this.#discovery.find(type)) break;
      await sleep(50);
    }
    return this.#discovery.require(type);
  }
}

export function typesAmong(objects: Iterable<TypeRef>): TypeRef[] {
  const kinds = new Map<string, Set<string>>();
  for (const { apiVersion, kind } of objects)
    kinds.set(apiVersion, (kinds.get(apiVersion) ?? new Set<string>()).add(kind));
  return [...kinds].flatMap(([apiVersion, names]) => [...names].map((kind) => ({ apiVersion, kind })));
}

export function kindDefinedBy(definition: Manifest): string {
  return `${valueAt(definition, 'spec', 'names', 'kind')}.${valueAt(definition, 'spec', 'group')}`;
}
