import { gunzipSync, gzipSync } from 'node:zlib';
import {
  type HistoryEntry,
  type HistoryRecord,
  HistoryStore,
  historyRecordOf,
  historyRecordSchema,
} from './history.ts';
import { recordIn } from './record.ts';
import type { Item, Table } from './table.ts';

const PENDING = { format: 2, schema: historyRecordSchema };

/** The attribute by which an item carries the history of its own change, so that no crash can part the two. */
export function carrying(entries: HistoryEntry[]): { history?: string } {
  if (entries.length === 0) return {};
  // An entry names each field in full, and uncompressed could be many times as large as the item.
  return { history: gzipSync(JSON.stringify(historyRecordOf(entries))).toString('base64') };
}

export function pendingIn(table: Table, item: Item | undefined): HistoryRecord | undefined {
  if (item?.history === undefined) return undefined;
  const unpack = (): unknown => JSON.parse(gunzipSync(Buffer.from(String(item.history), 'base64')).toString());
  return recordIn(table, item, PENDING, unpack);
}

/** Adds what the item carries to the history, and then takes it off, unless a later change has put its own there. */
export async function moveToHistory(table: Table, item: Item | undefined): Promise<void> {
  const record = pendingIn(table, item);
  if (!item || !record) return;
  await new HistoryStore(table).addRecord(record);
  await table.update(item, { remove: ['history'] }, [['history', '=', String(item.history)]]);
}
