import { hash } from 'node:crypto';
import * as z from 'zod';
import { recordIn } from './record.ts';
import type { Item, Table } from './table.ts';

export type StoredProject = z.output<typeof schema>;

/** Only plain text, so that a stored project can never name a secret, a file or a variable. */
const texts = z.record(z.string(), z.string());

const schema = z.object({
  id: z.string(),
  origin: z.enum(['table', 'flyte']),
  /** The time of the change, in epoch milliseconds. */
  version: z.number(),
  labels: texts,
  values: texts,
  domains: z.record(z.string(), z.object({ values: texts })),
  archived: z.boolean(),
  /** Makes it a tombstone. `at` names the confirmations that go with it. */
  deleted: z.object({ namespaces: z.boolean(), at: z.number().optional() }).optional(),
  /** Why its tenants cannot render. */
  problem: z.string().optional(),
});

const PROJECT = { format: 1, schema };

/** Of two changes at one time, the later in this list wins. */
const CAUSES = ['created', 'updated', 'archived', 'deleted'] as const;

export type Cause = (typeof CAUSES)[number];

const PARTITION = 'projects';

/** The projects that are not in the workspace. A deleted one stays as a tombstone, so that no late event revives it. */
export class ProjectStore {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  async get(id: string): Promise<StoredProject | undefined> {
    const item = await this.#table.get({ pk: PARTITION, sk: id });
    return item && this.#projectOf(item);
  }

  async list(): Promise<StoredProject[]> {
    return (await this.#table.query(PARTITION)).map((item) => this.#projectOf(item));
  }

  /** False if a newer change is stored. The same changes end in the same project, in whatever order they arrive. */
  async put<Offered extends { version: number }>(offered: Offered, cause: Cause): Promise<boolean> {
    // What could not be read back would stop every pass.
    const project = schema.parse(offered);
    const json = JSON.stringify(offered);
    const rank = CAUSES.indexOf(project.archived && !project.deleted ? 'archived' : cause);
    const order = `${String(project.version).padStart(15, '0')}.${rank}.${hash('sha256', json).slice(0, 8)}`;
    return this.#table.put({ pk: PARTITION, sk: project.id, order, project: json, format: PROJECT.format }, [
      ['order', 'absent'],
      ['order', '<=', order],
    ]);
  }

  #projectOf(item: Item): StoredProject {
    return recordIn(this.#table, item, PROJECT, () => JSON.parse(String(item.project)));
  }
}

/** A version for a change that is made now, and that must follow what is stored whatever the clocks say. */
export function versionAfter(stored: { version?: number } | undefined): number {
  return Math.max(Date.now(), (stored?.version ?? 0) + 1);
}
