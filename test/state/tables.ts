import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished } from 'vitest';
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
export async function stackTable(
  chaos: Chaos = noChaos,
): Promise<{ table: Table; client: DynamoDBClient; TableName: string; endpoint: string }> {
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
  const status = async () => (await client.send(new DescribeTableCommand({ TableName }))).Table?.TableStatus;
  await expect.poll(status, { interval: 2 }).toBe('ACTIVE');
  return { table: dynamoTable(client, TableName, chaos), client, TableName, endpoint: dynalite.endpoint };
}
