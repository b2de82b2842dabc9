import type { Chaos } from '../../base/chaos.ts';
import type { Condition, Item, Table, Update } from '../table.ts';
import type { StateFolder } from './folder.ts';

/** The table of embedded state. */
export function sqliteTable(folder: StateFolder, chaos: Chaos): Table {
  const write: StateFolder['write'] = (change, options) => chaos(() => folder.write(change, options));
  return {
    name: folder.name,
    isLocal: true,
    get: async (key) => folder.use((file) => file.get(key)),
    query: async (pk, skPrefix = '', page) => folder.use((file) => file.query(pk, skPrefix, page)),
    put: (item, ifAny) => write((file) => holds(file.get(item), ifAny) && Boolean(file.put(item))),
    update: ({ pk, sk }, update, ifAny, options) =>
      write((file) => {
        const stored = file.get({ pk, sk });
        return holds(stored, ifAny) ? file.put(updated(stored ?? { pk, sk }, update)) : undefined;
      }, options),
    delete: (key) => write((file) => file.delete(key)),
  };
}

function holds(item: Item | undefined, ifAny: Condition[] = []): boolean {
  const isTrue = ([name, is, value]: Condition): boolean => {
    const stored = item?.[name];
    if (is === 'absent' || stored === undefined) return is === 'absent' && stored === undefined;
    return (is !== '<' && stored === value) || (is !== '=' && typeof stored === typeof value && stored < value);
  };
  return ifAny.length === 0 || ifAny.some(isTrue);
}

function updated(stored: Item, { set, defaults, add = {}, subtract = {}, remove = [] }: Update): Item {
  const item: Item = { ...defaults, ...stored, ...set };
  const setAt = (name: string): Set<string> => (item[name] instanceof Set ? item[name] : new Set());
  for (const [name, more] of Object.entries(add)) {
    item[name] = more instanceof Set ? setAt(name).union(more) : Number(item[name] ?? 0) + more;
  }
  for (const [name, less] of Object.entries(subtract)) {
    item[name] = setAt(name).difference(less);
    if (setAt(name).size === 0) delete item[name];
  }
  for (const name of remove) delete item[name];
  return item;
}
