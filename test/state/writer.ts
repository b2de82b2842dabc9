// One of several processes on one state: `node writer.ts FOLDER ROUNDS`. It prints the key, then each count that it stored.
import * as z from 'zod';
import { noChaos } from '../../lib/base/chaos.ts';
import { Documents } from '../../lib/state/documents.ts';
import { StateFolder } from '../../lib/state/sqlite/folder.ts';
import { sqliteTable } from '../../lib/state/sqlite/table.ts';

const [folder = '', rounds] = process.argv.slice(2);
using state = new StateFolder(folder);
const table = sqliteTable(state, noChaos);
const documents = new Documents(table, { format: 1, schema: z.number() });

console.log(state.key());
if (await table.put({ pk: 'prize', sk: 'prize', pid: process.pid }, [['pid', 'absent']])) console.error('won');
for (let round = 0; round < Number(rounds); round++) {
  await documents.change({ pk: 'count', sk: 'document' }, (count = 0) => count + 1);
  console.log((await table.update({ pk: 'count', sk: 'item' }, { add: { n: 1 } }))?.n);
}
