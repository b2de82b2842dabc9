import * as z from 'zod';
import { type Document, Documents } from './documents.ts';
import type { Table } from './table.ts';

export type Publication = z.output<typeof publication>;

/** Which revision each cluster is on. */
export type Rollout = z.output<typeof schema>;

const publication = z.object({
  revision: z.string(),
  at: z.number(),
  /** `good`: it became healthy on every cluster. `withdrawn`: someone rolled back from it. */
  verdict: z.enum(['good', 'withdrawn']).optional(),
  /** Stored projects that were archived because it has them in kubestamp.yaml, each with the version that did so. */
  retired: z.record(z.string(), z.number()).optional(),
  /** What a rollback to it brings back: the `retired` of the publications that it undid. */
  revived: z.record(z.string(), z.number()).optional(),
});

const schema = z.object({
  current: publication,
  /** The most recent first. */
  earlier: z.array(publication),
  /** Clusters that the current revision has not reached, each with the one that it stays on, or '' for none. */
  behind: z.record(z.string(), z.string()),
  /** Clusters that it has reached and where it is not yet healthy, each with since when. */
  changing: z.record(z.string(), z.number()),
  /** Why it goes no further. */
  stopped: z.string().optional(),
  /** On embedded state: the revision that the folder held at a rollback, for as long as it still does. */
  setAside: z.string().optional(),
});

const KEY = { pk: 'release', sk: 'release' };

export class RolloutStore {
  readonly #documents: Documents<Rollout>;
  #last?: Document<Rollout>;

  constructor(table: Table) {
    this.#documents = new Documents(table, { format: 1, schema });
  }

  async get(): Promise<Rollout | undefined> {
    this.#last = await this.#documents.get(KEY, this.#last);
    return this.#last?.value;
  }

  /** Gives what `change` gave, and writes it only if it is new. `change` is called again if someone interferes. */
  async change<After extends Rollout | undefined>(change: (before: Rollout | undefined) => After): Promise<After> {
    let after!: After;
    await this.#documents.change(KEY, (before) => {
      after = change(before);
      return JSON.stringify(after) === JSON.stringify(before) ? undefined : after;
    });
    return after;
  }
}

/** The revision that a cluster is on, or '' if none has reached it. */
export function revisionOn({ behind, current }: Rollout, cluster: string): string {
  return Object.hasOwn(behind, cluster) ? (behind[cluster] ?? '') : current.revision;
}
