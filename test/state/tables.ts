import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { onTestFinished } from 'vitest';
import { type Chaos, noChaos } from '../../lib/base/chaos.ts';
import { dynamoTable } from '../../lib/state/dynamodb.ts';
import { StateFolder } from '../../lib/state/sqlite/folder.ts';
import { sqliteTable } from '../../lib/state/sqlite/table.ts';
import type { Table } from '../../lib/state/table.ts';
import { startDynalite } from '../../scripts/local/aws.ts';
import { writeWorkspace } from '../support/workspace.ts';

/** A table on SQLite, for one test. */
export function embeddedTable(chaos: Chaos = noChaos, folder = writeWorkspace({})): Table {
  const state = new StateFolder(folder);
  onTestFinished(() => state[Symbol.dispose]());
  return sqliteTable(state, chaos);
}

/** A table on dynalite, for one test. */
export async function stackTable(): Promise<{ table: Table; client: DynamoDBClient; TableName: string }> {
  const dynalite = await startDynalite();
  onTestFinished(() => dynalite.stop());
  const client = new DynamoDBClient(dynalite.clientConfig);
  const TableName = randomUUID();
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [
        { AttributeName: 'pk', KeyType: 'HASH' },
        { AttributeName: 'sk', KeyType: 'RANGE' },
      ],
      AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    }),
  );
  return { table: dynamoTable(client, TableName, noChaos), client, TableName };
}
