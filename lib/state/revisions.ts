import * as z from 'zod';
import { cipherFor } from './cipher.ts';
import { Documents } from './documents.ts';
import type { Key, Table } from './table.ts';

/** Where packed revisions lie, by their digests. */
export interface RevisionStore {
  get(revision: string): Promise<Uint8Array | undefined>;
  put(revision: string, packed: Uint8Array): Promise<void>;
  /** None if the store keeps every revision. */
  drop?(revision: string): Promise<void>;
}

/** Embedded state's. They are encrypted, since a template can hold a literal Secret. */
export function revisionsInTable(table: Table, digestKey: () => Promise<string>): RevisionStore {
  const documents = new Documents(table, { format: 1, schema: z.object({ box: z.string() }) });
  const keyOf = (revision: string): Key => ({ pk: 'revisions', sk: revision });
  return {
    async get(revision) {
      const stored = await documents.get(keyOf(revision));
      return stored && cipherFor('revision', await digestKey()).decrypt(keyOf(revision), stored.value.box);
    },
    async put(revision, packed) {
      const box = cipherFor('revision', await digestKey()).encrypt(keyOf(revision), packed);
      await documents.change(keyOf(revision), () => ({ box }));
    },
    async drop(revision) {
      const stored = await documents.get(keyOf(revision));
      if (stored) await documents.delete(stored);
    },
  };
}
