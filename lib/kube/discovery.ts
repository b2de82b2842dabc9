import { once } from '../base/memo.ts';
import { absent, UnknownKindError } from './errors.ts';
import { groupOf, type TypeRef } from './manifest.ts';
import type { Transport } from './transport.ts';

export interface Resource extends TypeRef {
  plural: string;
  namespaced: boolean;
  verbs: string[];
  /** Whether it has a status that is written apart from the rest. */
  hasStatus?: boolean;
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs: string[] | null }[] | null;
}

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[] }[] | null;
}

const CACHE_LIFE_MS = 10 * 60_000;
/** Discovery is a pass's first contact, so it decides how long a cluster that hangs can keep us. */
const TIMEOUT_MS = 8000;

/** What a cluster serves. It asks only about the API versions that we use, so that a broken one elsewhere is harmless. */
export class Discovery {
  readonly #transport: Transport;
  readonly #replies = new Map<string, { askedAt: number; reply: Promise<unknown> }>();
  readonly #resources = new WeakMap<ResourceList, Resource[]>();
  #doubtedAt = 0;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** From now on, a kind that the cache lacks is asked for once more: a CRD may have been installed. */
  doubt(): void {
    this.#doubtedAt = performance.now();
  }

  forget(): void {
    this.#replies.clear();
  }

  async find({ apiVersion, kind }: TypeRef): Promise<Resource | undefined> {
    const lookUp = async (since: number): Promise<Resource | undefined> =>
      (await this.#resourcesOf(apiVersion, since)).find((resource) => resource.kind === kind);
    return (await lookUp(0)) ?? lookUp(this.#doubtedAt);
  }

  /** The kind at the given version or else at any other. No result means that the cluster has no such objects. */
  async findAnyVersion(type: TypeRef): Promise<Resource | undefined> {
    const exact = await this.find(type);
    if (exact) return exact;
    for (const apiVersion of await this.#versionsOf(groupOf(type))) {
      const resource = await this.find({ apiVersion, kind: type.kind });
      if (resource) return resource;
    }
    return undefined;
  }

  async require(type: TypeRef): Promise<Resource> {
    const resource = await this.findAnyVersion(type);
    if (resource?.apiVersion === type.apiVersion) return resource;
    const advice = resource
      ? `use ${resource.apiVersion}`
      : 'check the spelling, or install its CustomResourceDefinition';
    throw new UnknownKindError(`the cluster does not serve ${type.kind} in ${type.apiVersion}; ${advice}`);
  }

  /** Every kind in every version, leaving out API groups that fail to answer. */
  async all(): Promise<Resource[]> {
    const versions = ['v1', ...(await this.#versionsOf())];
    const lists = await Promise.allSettled(versions.map((apiVersion) => this.#resourcesOf(apiVersion, 0)));
    return lists.flatMap((list) => (list.status === 'fulfilled' ? list.value : []));
  }

  /** Such as `v1.34.1`. */
  async serverVersion(): Promise<string | undefined> {
    return (await this.#get<{ gitVersion: string }>('/version', 0))?.gitVersion;
  }

  async #versionsOf(group?: string): Promise<string[]> {
    if (group === '') return ['v1'];
    const groups = (await this.#get<GroupList>('/apis', this.#doubtedAt))?.groups ?? [];
    return groups
      .filter(({ name }) => group === undefined || name === group)
      .flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
  }

  async #resourcesOf(apiVersion: string, since: number): Promise<Resource[]> {
    const list = await this.#get<ResourceList>(apiPathOf(apiVersion), since);
    return list ? once(this.#resources, list, () => resourcesIn(list, apiVersion)) : [];
  }

  #get<T>(path: string, since: number): Promise<T | undefined> {
    const now = performance.now();
    let cached = this.#replies.get(path);
    if (!cached || cached.askedAt < Math.max(since, now - CACHE_LIFE_MS)) {
      const request = this.#transport.request({ method: 'GET', path, timeoutMs: TIMEOUT_MS });
      cached = { askedAt: now, reply: request.then(({ body }) => body, absent) };
      cached.reply.catch(() => this.#replies.delete(path));
      this.#replies.set(path, cached);
    }
    return cached.reply as Promise<T | undefined>;
  }
}

export function apiPathOf(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion.split('/').map(pathSegment).join('/')}`;
}

/** Escaping leaves dots as they are, and a server or proxy would follow them. */
export function pathSegment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new Error(`"${name}" cannot be a name in Kubernetes`);
  return encodeURIComponent(name);
}

function resourcesIn({ resources }: ResourceList, apiVersion: string): Resource[] {
  const names = new Set(resources?.map(({ name }) => name));
  return (resources ?? [])
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, kind, namespaced, verbs }) => ({
      apiVersion,
      kind,
      plural: name,
      namespaced,
      verbs: verbs ?? [],
      hasStatus: names.has(`${name}/status`),
    }));
}
