import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { Documents } from './documents.ts';
import type { Key, Table } from './table.ts';

/** One thing that someone did. It never holds a secret's value, or any of an object's content. */
export type HistoryEntry = z.output<typeof entry>;

/** Entries of one moment. However often the record is added, they are there once. */
export type HistoryRecord = z.output<typeof historyRecordSchema>;

export interface HistoryQuery {
  /** Only what may bear on this project. */
  project?: string;
  /** Epoch milliseconds. */
  since?: number;
  limit?: number;
}

const DAY_MS = 86_400_000;
const WEEK_MS = 7 * DAY_MS;
const HISTORY_MS = 90 * DAY_MS;

const entry = z.object({
  /** Epoch milliseconds. If it has a `count`, the last time. */
  at: z.number(),
  kind: z.enum(['project', 'revision', 'pause', 'confirmation', 'deletion', 'drift']),
  /** In the past tense: `changed`, `rolled back`, `resumed`, `repaired`. */
  action: z.string(),
  /** None where nobody can tell, as for an object that has gone missing. */
  by: z.string().optional(),
  project: z.string().optional(),
  domain: z.string().optional(),
  cluster: z.string().optional(),
  /** One that is not a tenant. */
  owner: z.string().optional(),
  revision: z.string().optional(),
  objects: z.array(z.string()).optional(),
  /** A project's settings with their values, a revision's files, or the fields that drifted. */
  changes: z.array(z.object({ field: z.string(), old: z.json().optional(), new: z.json().optional() })).optional(),
  reason: z.string().optional(),
  /** The end of a pause. */
  until: z.number().optional(),
  /** How often it happened that day. */
  count: z.number().optional(),
});

export const historyRecordSchema = z.object({ id: z.string(), entries: z.array(entry) });

/** No project has this name. */
const MIXED = '*';

/** Entries that are added together are one record, in a partition for their week, and under their project if they share one. */
export class HistoryStore {
  readonly #documents: Documents<HistoryEntry[]>;

  constructor(table: Table) {
    this.#documents = new Documents(table, { format: 1, schema: z.array(entry) }, HISTORY_MS);
  }

  /** The newest first. The `pending` records count as added, whether or not they are by now. */
  async list(query: HistoryQuery = {}, pending: HistoryRecord[] = []): Promise<HistoryEntry[]> {
    const { project, since = 0, limit = Number.POSITIVE_INFINITY } = query;
    // DynamoDB removes what has expired days late.
    const from = Math.max(since, Date.now() - HISTORY_MS);
    const prefixes = project === undefined ? [''] : [`${project}/`, `${MIXED}/`];
    let found: HistoryEntry[] = [];
    // Another machine's clock may be ahead.
    for (let week = weekOf(Date.now() + DAY_MS); week >= weekOf(from) && found.length < limit; week--) {
      const pk = `history/${week}`;
      const stored = await Promise.all(prefixes.map((prefix) => this.#documents.list(pk, prefix)));
      const records = [...stored.flat(), ...pending.map((record) => ({ key: keyFor(record), value: record.entries }))];
      const distinct = new Map(records.filter(({ key }) => key.pk === pk).map(({ key, value }) => [key.sk, value]));
      const entries = [...distinct.values()].flat();
      found = found.concat(entries.filter((each) => each.at >= from && concerns(each, project)));
    }
    return found.sort((a, b) => b.at - a.at).slice(0, limit);
  }

  /** They are of one moment. */
  async add(entries: HistoryEntry[]): Promise<void> {
    if (entries.length > 0) await this.addRecord(historyRecordOf(entries));
  }

  async addRecord(record: HistoryRecord): Promise<void> {
    // No later pass could make up for it. If a write has landed though it failed, the next finds its key taken.
    const write = (): Promise<unknown> => this.#documents.replace(keyFor(record), undefined, record.entries);
    await write().catch(write).catch(write).catch(write);
  }

  /** Changes the one record that a cluster has for that day, for what may happen too often to add each time. */
  async amend(cluster: string, at: number, change: (entries: HistoryEntry[]) => HistoryEntry[]): Promise<void> {
    const key = keyOf(at, `${MIXED}/${cluster}/${Math.floor(at / DAY_MS)}`);
    await this.#documents.change(key, (stored = []) => change(stored));
  }
}

export function historyRecordOf(entries: HistoryEntry[]): HistoryRecord {
  return { id: randomBytes(6).toString('base64url'), entries };
}

/** A revision that changes only some projects bears on no other, and has an entry for each of those. */
export function concerns(entry: HistoryEntry, project = entry.project): boolean {
  if (entry.project !== undefined || project === undefined) return entry.project === project;
  return entry.kind === 'pause' || (entry.kind === 'revision' && Boolean(entry.changes?.length));
}

function keyFor({ id, entries }: HistoryRecord): Key {
  const { at = 0, project } = entries[0] ?? {};
  const shared = entries.every((each) => each.project === project) ? project : undefined;
  return keyOf(at, `${shared ?? MIXED}/${at}/${id}`);
}

function weekOf(at: number): number {
  return Math.floor(at / WEEK_MS);
}

function keyOf(at: number, sk: string): Key {
  return { pk: `history/${weekOf(at)}`, sk };
}
