import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, StateError } from '../../base/errors.ts';
import { withLock } from '../sqlite/file.ts';
import type { Item } from '../table.ts';
import { readLevelDb } from './leveldb.ts';

// kubestamp 0.1.0 kept its items in `table/`, a LevelDB that dynalite wrote, and took turns by opening a second
// LevelDB, `lock/`. Nothing here changes `table/`.

/** LevelDB takes this for a file's name, so 0.1.0 can no longer open `lock/`, and prints it as the reason. */
const FENCE = ' <- this state has moved to state.db; upgrade kubestamp\n';
const PRIVATE = { mode: 0o600, flush: true };

type OldItem = Record<string, { S?: string; N?: string; B?: string; SS?: string[] }>;

/** Not once it has been migrated: losing `state.db` must not bring back old settings and deletions. */
export function hasOldState(folder: string): boolean {
  return existsSync(join(folder, 'table')) && !existsSync(join(folder, 'lock/MIGRATED'));
}

/** For a command that only reads, and so leaves the folder as it is. */
export function readOldState(folder: string): Item[] {
  // Not `hasOldState` alone: another command may have finished migrating since ours looked for `state.db`.
  const isOld = hasOldState(folder) || (existsSync(join(folder, 'state.db')) && existsSync(join(folder, 'table')));
  return isOld ? whileIdle(folder, () => itemsIn(folder)) : [];
}

/** Hands the old items, if there are any, to `store`, and shuts 0.1.0 out. It can be repeated. */
export function migrate(folder: string, store: (items: Item[]) => void): boolean {
  if (!hasOldState(folder)) return false;
  whileIdle(folder, () => {
    store(itemsIn(folder));
    mkdirSync(join(folder, 'lock'), { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, 'lock/CURRENT'), FENCE, PRIVATE);
  });
  return true;
}

/** For a folder that has `state.db`. Notes that the migration is complete, or refuses if the two have parted ways. */
export function settleOldState(folder: string, readOnly: boolean): void {
  const current = join(folder, 'lock/CURRENT');
  if (!hasOldState(folder) || !existsSync(current)) return;
  if (readFileSync(current, 'utf8') === FENCE) {
    if (!readOnly) writeFileSync(join(folder, 'lock/MIGRATED'), '', PRIVATE);
  } else if (readOldState(folder).some(({ pk }) => pk === 'projects')) {
    throw new StateError(
      `the state in ${folder} has been used by kubestamp 0.1.0 as well, and their projects may differ; ` +
        'move table/ away to go on with state.db, or state.db to go on with what 0.1.0 has',
    );
  }
}

/** SQLite and LevelDB use the same kind of file lock, so this waits for a running 0.1.0, and makes it wait. */
function whileIdle<T>(folder: string, work: () => T): T {
  const lock = join(folder, 'lock/LOCK');
  return existsSync(lock) ? withLock(lock, { shared: true }, work) : work();
}

function itemsIn(folder: string): Item[] {
  try {
    const entries = readLevelDb(join(folder, 'table'));
    if (!entries.has('table~kubestamp')) throw new Error('it holds no table');
    return [...entries].flatMap(([key, json]) => (key.startsWith('item-kubestamp~') ? itemOf(JSON.parse(json)) : []));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'EACCES') throw cause;
    throw new StateError(
      `the state in ${folder}, which kubestamp 0.1.0 wrote, is damaged (${messageOf(cause)}); ` +
        'restore table/ from a backup, or move it away and add its projects again',
      { cause },
    );
  }
}

function itemOf(old: OldItem): Item {
  const item: Item = { pk: '', sk: '' };
  for (const [name, { S, N, B, SS }] of Object.entries(old)) {
    item[name] = B === undefined ? (S ?? (SS ? new Set(SS) : Number(N))) : Buffer.from(B, 'base64');
  }
  return item;
}
