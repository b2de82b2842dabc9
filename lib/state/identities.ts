import * as z from 'zod';
import { Documents } from './documents.ts';
import type { Table } from './table.ts';

/** For each cluster's name, the UID of the `kube-system` namespace that it was last seen to have. */
export type Identities = Record<string, string>;

const KEY = { pk: 'identities', sk: 'identities' };

/** One record for all clusters, so that two names cannot claim one server at the same time. */
export class IdentityStore {
  readonly #documents: Documents<Identities>;

  constructor(table: Table) {
    this.#documents = new Documents(table, { format: 1, schema: z.record(z.string(), z.string()) });
  }

  async get(): Promise<Identities> {
    return (await this.#documents.get(KEY))?.value ?? {};
  }

  /** `change` may be called again, and may throw to leave the record as it is. */
  async change(change: (identities: Identities) => Identities): Promise<void> {
    await this.#documents.change(KEY, (stored) => change(stored ?? {}));
  }
}
