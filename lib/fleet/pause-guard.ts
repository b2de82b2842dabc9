import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../base/errors.ts';
import { once } from '../base/memo.ts';
import type { Paused } from '../engine/context.ts';
import { markOf } from '../engine/object/marks.ts';
import type { PassResult } from '../engine/result.ts';
import type { KubeClient } from '../kube/client.ts';
import { describe, keyOf, NAMESPACES, namespaceNamed, type ObjectRef } from '../kube/manifest.ts';
import { anyTenantOf, tenantOf } from '../sources/profiles/owner-id.ts';
import { Ledger } from '../state/ledger.ts';
import { type Pause, pauseOn } from '../state/pauses.ts';
import type { Fleet } from './fleet.ts';
import { describeScope, PAUSE_TAKES_MS } from './pauses.ts';

/**
 * Keeps one pass from writing to paused tenants. A pause that begins during the pass counts from then. One that ends
 * during it counts to its end, or access could be given though the guardrail before it was left out.
 */
export class PauseGuard {
  readonly #fleet: Fleet;
  readonly #cluster: string;
  /** Each with the objects that it has kept from being written. */
  readonly #pauses = new Map<Pause, Set<string>>();
  /** By owner, the causes of waiting that are a pause's doing. */
  readonly #causes = new Map<string, Set<string>>();
  readonly #exclusive = new Map<string, Promise<boolean>>();
  #reading?: { done: Promise<void>; until: number };
  /** By key, the objects that paused tenants have on record. */
  #recorded?: Promise<Map<string, Pause>>;
  #problem?: string;

  constructor(fleet: Fleet, cluster: string) {
    this.#fleet = fleet;
    this.#cluster = cluster;
  }

  /** Once it has failed, it always does. */
  read(): Promise<void> {
    if (!this.#reading || (Date.now() > this.#reading.until && !this.#problem))
      this.#reading = { until: Date.now() + PAUSE_TAKES_MS, done: this.#read() };
    return this.#reading.done;
  }

  /** As the engine's `pauseOn`. In doubt, the object is paused. */
  async pauseOn(client: KubeClient, object: ObjectRef, owners: string[]): Promise<Paused | undefined> {
    try {
      await this.read();
      if (this.#pauses.size === 0) return undefined;
      const isOwn = owners.every((owner) => this.#onOwner(owner));
      const pause = isOwn ? this.#onOwner(owners[0]) : await this.#onShared(client, object, owners);
      if (!pause) return undefined;
      this.#pauses.get(pause)?.add(describe(object));
      for (const owner of owners)
        once(this.#causes, owner, () => new Set(['waiting prune', 'waiting owner'])).add(`waiting ${keyOf(object)}`);
      return { isOwn, message: `${describe(object)} waits for the end of the pause of ${describeScope(pause)}` };
    } catch (error) {
      this.#problem ??= `cannot tell what is paused: ${messageOf(error)}`;
      return { isOwn: false, message: 'it is left as it is, since it may be paused' };
    }
  }

  /** The pass's result, with what the pauses have done to it. */
  noteIn(result: PassResult): PassResult {
    const problems = [...result.problems, ...(this.#problem ? [this.#problem] : [])];
    if (this.#pauses.size === 0) return { ...result, problems };
    const owners = result.owners.map((owner) => {
      const own = this.#causes.get(owner.id);
      const isPaused = this.#onOwner(owner.id) || (own && owner.state === 'waiting');
      return isPaused ? { ...owner, isPaused: true, causes: owner.causes.filter((cause) => !own?.has(cause)) } : owner;
    });
    const pauses = [...this.#pauses]
      .filter(([pause, { size }]) => size > 0 || owners.some(({ id }) => this.#onOwner(id, [pause])))
      .map(([pause, objects]) => ({ ...pause, objects: [...objects].sort() }));
    return { ...result, problems, owners, pauses };
  }

  async #read(): Promise<void> {
    for (const pause of await this.#fleet.pauses.list()) {
      if ((pause.cluster ?? this.#cluster) !== this.#cluster) continue;
      if (this.#pauses.keys().some((known) => isDeepStrictEqual(known, pause))) continue;
      this.#pauses.set(pause, new Set());
      this.#recorded = undefined;
    }
  }

  #onOwner(owner = '', pauses = [...this.#pauses.keys()]): Pause | undefined {
    const tenant = tenantOf(owner);
    return tenant && pauseOn(pauses, { ...tenant, cluster: this.#cluster });
  }

  /** An object that a paused tenant has too, or that a profile or a controller puts into its own namespace. */
  async #onShared(client: KubeClient, object: ObjectRef, owners: string[]): Promise<Pause | undefined> {
    this.#recorded ??= this.#readRecords();
    const recorded = await this.#recorded;
    const { namespace } = object.metadata;
    if (recorded.has(keyOf(object)) || !namespace || owners.some(tenantOf)) return recorded.get(keyOf(object));
    const pause = recorded.get(keyOf(namespaceNamed(namespace)));
    const isExclusive = async (): Promise<boolean> => {
      const live = await client.get(await client.discovery.require(NAMESPACES), namespaceNamed(namespace));
      return Boolean(live && markOf(live)?.exclusive);
    };
    return pause && (await once(this.#exclusive, namespace, isExclusive)) ? pause : undefined;
  }

  /** The pass's own ledger may hold only one project. */
  async #readRecords(): Promise<Map<string, Pause>> {
    const ledger = new Ledger(this.#fleet.services.table, this.#cluster);
    const ids = [...this.#pauses.keys()].map(({ project }) => project && anyTenantOf(project));
    await ledger.load(ids.every((id) => id !== undefined) ? ids : undefined);
    return new Map(
      ledger.summaries.flatMap(({ owner, objects }) => {
        const pause = this.#onOwner(owner);
        return pause ? objects.map((object) => [keyOf(object), pause] as const) : [];
      }),
    );
  }
}
