import { LRUCache } from 'lru-cache';
import { messageOf } from '../../../base/errors.ts';
import { once } from '../../../base/memo.ts';
import { MARK, markOf } from '../../../engine/object/marks.ts';
import { WaitingError } from '../../../engine/source.ts';
import type { KubeClient } from '../../../kube/client.ts';
import type { Resource } from '../../../kube/discovery.ts';
import { UnreachableError } from '../../../kube/errors.ts';
import { groupKindOf, keyOf, type LiveObject, NAMESPACES, type ObjectRef, outlineOf } from '../../../kube/manifest.ts';
import type { Slot } from '../../../state/outputs.ts';
import type { LiveOutput } from './live-output.ts';

export interface ViewScope {
  /** Selects the installation's objects. */
  labelSelector: string;
  /** Only a few namespaces will be asked about. */
  narrow: boolean;
}

/** Past this many objects of a kind, one list of metadata tells which of them need reading again. */
const GETS_BEFORE_LISTING = 16;
const LONGEST_MARK = 2000;
const WARM_BYTES = 8 * 2 ** 20;

const warmObjects = new WeakMap<KubeClient, LRUCache<string, LiveObject>>();

/** What programs are told of a cluster. Each thing is asked for once a pass, and only if a program needs it. */
export class ClusterView {
  readonly #client: KubeClient;
  readonly #inputs = new Map<string, Promise<LiveObject | undefined>>();
  readonly #gets = new Map<string, number>();
  readonly #listings = new Map<string, Promise<Map<string, string> | undefined>>();
  readonly #scope: ViewScope;
  readonly #ours = new Map<string, Promise<Map<string | undefined, LiveObject[]>>>();
  #apis?: Promise<string[]>;

  constructor(client: KubeClient, scope: ViewScope) {
    this.#scope = scope;
    this.#client = client;
  }

  version(): Promise<string | undefined> {
    return this.#client.discovery.serverVersion();
  }

  /** As Helm spells them: `apps/v1` and `apps/v1/Deployment`. */
  apis(): Promise<string[]> {
    this.#apis ??= this.#askForApis();
    return this.#apis;
  }

  /** An API that failed to answer is missing from `apis` too, and a chart would drop the objects that use it. */
  async confirmGone(apis: string[]): Promise<void> {
    if (apis.length === 0) return;
    for (const apiVersion of new Set(apis.map((api) => api.replace(/\/[A-Z]\w*$/, '')))) {
      // Asking for a kind that no cache has gets a fresh answer, or the error.
      await this.#client.discovery.find({ apiVersion, kind: '' }).catch((error) => {
        if (error instanceof UnreachableError) throw error;
        throw new WaitingError(`the chart looks for the API ${apiVersion}, which does not answer: ${messageOf(error)}`);
      });
    }
    const back = (await this.#askForApis()).find((api) => apis.includes(api));
    if (back) throw new WaitingError(`the chart looks for the API ${back}, which has only just answered`);
  }

  /** An object that names no namespace is looked for in `home`. */
  liveOutput({ owner, profile }: Slot, home: string): LiveOutput {
    const reads = new Map<string, Promise<LiveObject | undefined>>();
    const locate = async ({ apiVersion, kind, metadata }: ObjectRef) => {
      const resource = await this.#client.discovery.findAnyVersion({ apiVersion, kind });
      const namespace = resource?.namespaced ? metadata.namespace || home : undefined;
      return { resource, object: { apiVersion, kind, metadata: { name: metadata.name, namespace } } };
    };
    const oursBeside = async (wanted: ObjectRef) => {
      const { resource, object } = await locate(wanted);
      return resource ? this.#oursIn(resource, object.metadata.namespace) : [];
    };
    return {
      get: (wanted) =>
        once(reads, keyOf(wanted), async () => {
          const { resource, object } = await locate(wanted);
          return resource && this.#client.get(resource, object);
        }),
      isOurs: async (wanted) =>
        (await oursBeside(wanted)).some(({ metadata }) => metadata.name === wanted.metadata.name),
      siblingsOf: async (wanted) =>
        (await oursBeside(wanted)).filter((each) => markOf(each)?.owner === owner && markOf(each)?.profile === profile),
    };
  }

  async namespaces(): Promise<Set<string>> {
    const all = await this.#client.list(
      await this.#client.discovery.require(NAMESPACES),
      { metadataOnly: true },
      outlineOf,
    );
    return new Set(all.map(({ metadata }) => metadata.name));
  }

  /** An object that is read in every pass, perhaps one for each tenant. Do not change it. */
  async input({ apiVersion, kind, metadata }: ObjectRef): Promise<LiveObject | undefined> {
    const resource = await this.#client.discovery.find({ apiVersion, kind });
    if (!resource) return undefined;
    const object = { apiVersion, kind, metadata: resource.namespaced ? metadata : { name: metadata.name } };
    const key = `${apiVersion} ${keyOf(object)}`;
    return once(this.#inputs, key, () => this.#read(resource, object, key));
  }

  /** One list of metadata serves all owners. */
  async #oursIn(resource: Resource, namespace: string | undefined): Promise<LiveObject[]> {
    const { labelSelector, narrow } = this.#scope;
    const options = { labelSelector, namespace: narrow ? namespace : undefined, metadataOnly: true };
    const byNamespace = await once(this.#ours, `${groupKindOf(resource)} ${options.namespace}`, async () =>
      Map.groupBy(await this.#client.list(resource, options, markedPartOf), ({ metadata }) => metadata.namespace),
    );
    return byNamespace.get(namespace) ?? [];
  }

  async #askForApis(): Promise<string[]> {
    const resources = await this.#client.discovery.all();
    return [...new Set(resources.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]))].sort();
  }

  async #read(resource: Resource, object: ObjectRef, key: string): Promise<LiveObject | undefined> {
    const warm = once(warmObjects, this.#client, () => {
      const sizeCalculation = (live: LiveObject): number => JSON.stringify(live).length;
      return new LRUCache<string, LiveObject>({ maxSize: WARM_BYTES, sizeCalculation });
    });
    const type = `${resource.apiVersion} ${resource.kind}`;
    const gets = (this.#gets.get(type) ?? 0) + 1;
    this.#gets.set(type, gets);
    const states = gets > GETS_BEFORE_LISTING && (await once(this.#listings, type, () => this.#statesOf(resource)));
    if (states) {
      const [state, known] = [states.get(keyOf(object)), warm.get(key)];
      if (state === undefined) return undefined;
      if (known && stateOf(known) === state) return known;
    }
    const live = await this.#client.get(resource, object);
    if (live) delete live.metadata.managedFields;
    warm.set(key, live);
    return live;
  }

  /** Nothing if the list fails, as for want of permission. Single reads may still succeed. */
  #statesOf(resource: Resource): Promise<Map<string, string> | undefined> {
    return this.#client.list(resource, { metadataOnly: true }, outlineOf).then(
      (objects) => new Map(objects.map((object) => [keyOf(object), stateOf(object)])),
      () => undefined,
    );
  }
}

/** Anyone can put our label on an object, with annotations of any size. */
function markedPartOf(object: LiveObject): LiveObject {
  const [part, mark] = [outlineOf(object), object.metadata.annotations?.[MARK]];
  if (mark && mark.length <= LONGEST_MARK) part.metadata.annotations = { [MARK]: mark };
  return part;
}

function stateOf({ metadata }: LiveObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}
