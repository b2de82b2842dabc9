import { once } from '../../base/memo.ts';
import type { OwnerResult } from '../../engine/result.ts';
import { keyOf } from '../../kube/manifest.ts';
import { anyTenantOf, tenantOf } from '../../sources/profiles/owner-id.ts';
import type { Ledger } from '../../state/ledger.ts';
import type { AppliedObject, ResourceSummary } from '../../state/summary.ts';

/** Whose each object is, and what the ledger has on it, as repairs and provisions change that between two whole passes. */
export class WatchedRecords {
  readonly #ledger: Ledger;
  readonly #owners = new Map<string, string[]>();
  readonly #served: Set<string>;

  /** The ledger must be loaded. `served` are the owners of the last whole pass. */
  constructor(ledger: Ledger, served: OwnerResult[]) {
    this.#ledger = ledger;
    this.#served = new Set(served.map(({ id }) => id));
    for (const { owner, objects } of ledger.summaries)
      for (const object of objects) once(this.#owners, keyOf(object), () => []).push(owner);
  }

  /** Any other owner's objects are left as they are. */
  isServed(owner: string): boolean {
    return this.#served.has(owner);
  }

  ownersOf(key: string): string[] {
    return this.#owners.get(key) ?? [];
  }

  /** The project whose tenants alone have the object, if there is one. */
  projectOf(key: string): string | undefined {
    const [project, ...others] = new Set(this.ownersOf(key).map((owner) => tenantOf(owner)?.project));
    return others.length === 0 ? project : undefined;
  }

  /** The record of that very object. */
  find(key: string, uid: string): AppliedObject | undefined {
    return this.ownersOf(key)
      .values()
      .flatMap((owner) => this.#ledger.summariesOf([owner]))
      .flatMap(({ objects }) => objects)
      .find((object) => object.uid === uid && keyOf(object) === key);
  }

  /** Takes in what a repair of these projects has recorded. */
  refresh(projects: string[]): Promise<void> {
    return this.#ledger.load(projects.map(anyTenantOf));
  }

  /** Takes in what a provision has recorded, and returns the summaries of all the project's tenants. */
  async include(project: string, served: OwnerResult[]): Promise<ResourceSummary[]> {
    const family = anyTenantOf(project);
    await this.#ledger.load([family, ...served.map(({ id }) => id)]);
    const summaries = this.#ledger.summariesOfFamily(family);
    for (const { id } of served) this.#served.add(id);
    for (const { owner, objects } of summaries)
      for (const key of objects.map(keyOf)) this.#owners.set(key, [...new Set(this.ownersOf(key)).add(owner)]);
    return summaries;
  }
}
