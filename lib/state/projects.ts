import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import * as z from 'zod';
import type { HistoryEntry, HistoryRecord } from './history.ts';
import { carrying, moveToHistory, pendingIn } from './pending-history.ts';
import { counted, countOfWrites } from './project-writes.ts';
import { recordIn } from './record.ts';
import type { Condition, Item, Page, Table, Update } from './table.ts';

export type StoredProject = z.output<typeof schema>;

/** Only plain text, so that a stored project can never name a secret, a file or a variable. */
const texts = z.record(z.string(), z.string());

const values = z.record(z.string(), z.union([z.string(), z.array(z.union([z.string(), texts]))]));
const names = z.array(z.string());

const schema = z.object({
  id: z.string(),
  origin: z.enum(['table', 'flyte']),
  /** The time of the change, in epoch milliseconds, or just after the version that it replaced. */
  version: z.number(),
  labels: texts,
  values,
  domains: z.record(z.string(), z.object({ values })),
  placement: z.object({ clusters: z.union([z.string(), names]).optional(), domains: names.optional() }).optional(),
  archived: z.boolean(),
  /** Makes it a tombstone. `at` names the confirmations that go with it. */
  deleted: z.object({ namespaces: z.boolean(), at: z.number().optional() }).optional(),
  /** Why its tenants cannot render. */
  problem: z.string().optional(),
});

export { schema as projectSchema };

const PROJECT = { format: 2, schema };

/** Of two changes at one time, the later in this list wins. */
const CAUSES = ['created', 'updated', 'archived', 'deleted'] as const;

export type Cause = (typeof CAUSES)[number];

export interface ProjectChange {
  /** `repeated`: this very change is stored already. `superseded`: a newer one is. Neither writes anything. */
  outcome: 'stored' | 'repeated' | 'superseded';
  before?: StoredProject;
  /** What is stored now. */
  after: StoredProject;
}

/** What all the projects were at one tick. */
export type ProjectsVersion = z.output<typeof projectsVersionSchema>;

export const projectsVersionSchema = z.object({ digest: z.string(), tick: z.string() });

const PARTITION = 'projects';
const WRITES_AT_ONCE = 32;

/** The projects that are not in the workspace. A deleted one stays as a tombstone, so that no late event revives it. */
export class ProjectStore {
  readonly #table: Table;
  readonly #countsWrites: boolean;
  #cached?: { projects: StoredProject[]; digest: string; writes: number; readFor: ProjectsVersion };

  /** Counting costs two more writes for each, and spares a warm pass its list. All who share a table must agree on it. */
  constructor(table: Table, countsWrites = true) {
    this.#table = table;
    this.#countsWrites = countsWrites;
  }

  async get(id: string): Promise<StoredProject | undefined> {
    const item = await this.#itemOf(id);
    return item && this.#projectOf(item);
  }

  /** In the order of their ids. */
  async page(page: Page): Promise<StoredProject[]> {
    return (await this.#table.query(PARTITION, undefined, page)).map((item) => this.#projectOf(item));
  }

  /** Reads them all, so it also tells of writes that nobody counted: a restore's, or an earlier release's. */
  async versionAt(tick: string): Promise<ProjectsVersion> {
    return { digest: digestOf(await this.#table.query(PARTITION)), tick };
  }

  /** Given the `version` that a tick saw, it costs one small read if nothing has changed since the last such call. */
  async list(version?: ProjectsVersion): Promise<StoredProject[]> {
    // The count is read first, so that a write between the two reads makes the cache count as stale.
    const writes = version && this.#countsWrites ? await countOfWrites(this.#table) : undefined;
    const cached = this.#cached;
    const hasAllOfTick = cached?.digest === version?.digest || isDeepStrictEqual(cached?.readFor, version);
    if (cached && cached.writes === writes && hasAllOfTick) return [...cached.projects];
    const items = await this.#table.query(PARTITION);
    const projects = items.map((item) => this.#projectOf(item));
    if (version && writes !== undefined) this.#cached = { projects, digest: digestOf(items), writes, readFor: version };
    return [...projects];
  }

  /** False if a newer change is stored. The same changes end in the same project, in whatever order they arrive. */
  put<Offered extends { version: number }>(offered: Offered, cause: Cause): Promise<boolean> {
    return this.#counted(() => this.#put(offered, cause));
  }

  /** As `put` for each, and counted once for all. One that fails stops no other. */
  async putAll<Offered extends { version: number }>(
    all: Offered[],
    cause: Cause,
  ): Promise<PromiseSettledResult<boolean>[]> {
    if (all.length === 0) return [];
    const limit = pLimit(WRITES_AT_ONCE);
    let results: PromiseSettledResult<boolean>[] | undefined;
    const putEach = async (): Promise<void> => {
      results = await Promise.allSettled(all.map((each) => limit(() => this.#put(each, cause))));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    };
    const reason = await this.#counted(putEach).catch((error: unknown) => error);
    return results ?? all.map(() => ({ status: 'rejected', reason }));
  }

  /**
   * Reads, changes and writes until no one interferes. With a `time`, it gives way to a newer change, as `put` does.
   * The entries are stored in the same write, and are pending until `moveToHistory` or the next change.
   */
  async change(
    { id, cause, time }: { id: string; cause: Cause; time?: number },
    make: (before: StoredProject | undefined) => object,
    entriesOf: (before: StoredProject | undefined, after: StoredProject) => HistoryEntry[] = () => [],
  ): Promise<ProjectChange> {
    for (;;) {
      const item = await this.#itemOf(id);
      const [before, theirs] = [item && this.#projectOf(item), String(item?.order)];
      const offered = { ...make(before), version: time ?? versionAfter(before) };
      const order = orderOf(offered, cause);
      if (before && theirs >= order)
        return { outcome: theirs === order ? 'repeated' : 'superseded', before, after: before };
      // Two events can have one time, and a summary's version must still tell which of them it reflects.
      const after = { ...offered, version: Math.max(offered.version, (before?.version ?? 0) + 1) };
      const change = { outcome: 'stored', before, after: schema.parse(after) } as const;
      const history = carrying(entriesOf(before, change.after));
      await moveToHistory(this.#table, item);
      const asRead: Condition = item ? ['order', '=', theirs] : ['order', 'absent'];
      // The SDK repeats a write whose reply was lost, and must then find its own acceptable.
      const write = (): Promise<boolean> => this.#write(after, { order, ...history }, [asRead, ['order', '=', order]]);
      if (await this.#counted(write)) return change;
    }
  }

  /** What all the projects, or one, still carry. */
  async pendingHistory(id?: string): Promise<HistoryRecord[]> {
    const items = id === undefined ? await this.#table.query(PARTITION) : [await this.#itemOf(id)];
    return items.flatMap((item) => pendingIn(this.#table, item) ?? []);
  }

  /** Call it before telling anyone that a change is stored. Entries that it cannot move stay pending. */
  async moveToHistory(id: string): Promise<void> {
    await this.#itemOf(id)
      .then((item) => moveToHistory(this.#table, item))
      .catch((error) => {
        // The change itself may not have reached the disk.
        if (this.#table.isLocal) throw error;
      });
  }

  #itemOf(id: string): Promise<Item | undefined> {
    return this.#table.get({ pk: PARTITION, sk: id });
  }

  #counted<Result>(write: () => Promise<Result>): Promise<Result> {
    return this.#countsWrites ? counted(this.#table, write) : write();
  }

  #put(offered: object, cause: Cause): Promise<boolean> {
    const order = orderOf(offered, cause);
    return this.#write(offered, { order }, [
      ['order', 'absent'],
      ['order', '<=', order],
    ]);
  }

  /** An update, which leaves pending history where it is. */
  async #write(offered: object, attributes: Update['set'], ifAny: Condition[]): Promise<boolean> {
    // What could not be read back would stop every pass.
    const checked = schema.parse(offered);
    const set = { ...attributes, project: JSON.stringify(offered), format: formatOf(checked) };
    // `moveToHistory` is a later write.
    const options = { syncsLater: 'history' in set };
    return (await this.#table.update({ pk: PARTITION, sk: checked.id }, { set }, ifAny, options)) !== undefined;
  }

  #projectOf(item: Item): StoredProject {
    return recordIn(this.#table, item, PROJECT, () => JSON.parse(String(item.project)));
  }
}

/** A version for a change that is made now, and that must follow what is stored whatever the clocks say. */
export function versionAfter(stored: { version?: number } | undefined): number {
  return Math.max(Date.now(), (stored?.version ?? 0) + 1);
}

function digestOf(items: Item[]): string {
  return hash('sha256', JSON.stringify(items.map(({ sk, format, project }) => [sk, format, project])));
}

function orderOf(offered: object, cause: Cause): string {
  const { version, archived, deleted } = schema.parse(offered);
  const rank = CAUSES.indexOf(archived && !deleted ? 'archived' : cause);
  return `${String(version).padStart(15, '0')}.${rank}.${hash('sha256', JSON.stringify(offered)).slice(0, 8)}`;
}

/** A release that knows no placement would put the project everywhere. Any other project stays readable to it. */
function formatOf({ placement, values, domains }: StoredProject): number {
  const all = [values, ...Object.values(domains).map((domain) => domain.values)].flatMap(Object.values);
  return placement || all.some(Array.isArray) ? 2 : 1;
}
