import {
  type AttributeValue,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import type { Chaos } from '../base/chaos.ts';
import { NewerFormatError } from '../base/errors.ts';

export const FORMAT = 1;

export interface Key {
  pk: string;
  sk: string;
}

type Attribute = string | number | Uint8Array | Set<string>;

export type Attributes = Record<string, Attribute | undefined>;

export type Item = Key & Attributes;

/** DynamoDB expressions. Write each attribute as `#name`, and each of `values` as `:name`. */
export interface Expressions {
  condition?: string;
  update?: string;
  values?: Attributes;
}

/** Lends a client for one call. The embedded database is open only meanwhile. */
export type Database = <T>(call: (client: DynamoDBClient) => Promise<T>) => Promise<T>;

/** The one DynamoDB table: consistent reads and single-item conditional writes, each stamped with our format. */
export class Table {
  readonly #database: Database;
  readonly #name: string;
  readonly #chaos: Chaos;

  constructor(database: Database, name: string, chaos: Chaos) {
    this.#database = database;
    this.#name = name;
    this.#chaos = chaos;
  }

  async get(key: Key): Promise<Item | undefined> {
    const command = new GetItemCommand({ ...this.#address(key), ConsistentRead: true });
    const { Item: item } = await this.#database((client) => client.send(command));
    return item && decode(item);
  }

  async query(pk: string, skPrefix = ''): Promise<Item[]> {
    const items: Item[] = [];
    let next: Record<string, AttributeValue> | undefined;
    do {
      const command = new QueryCommand({
        TableName: this.#name,
        KeyConditionExpression: skPrefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
        ExpressionAttributeValues: encode({ ':pk': pk, ':prefix': skPrefix || undefined }),
        ExclusiveStartKey: next,
        ConsistentRead: true,
      });
      const page = await this.#database((client) => client.send(command));
      for (const item of page.Items ?? []) items.push(decode(item));
      next = page.LastEvaluatedKey;
    } while (next);
    return items;
  }

  /** False if the condition did not hold. */
  async put(item: Item, expressions: Expressions = {}): Promise<boolean> {
    const Item = encode({ ...item, format: FORMAT });
    const command = new PutItemCommand({ TableName: this.#name, Item, ...parametersOf(expressions) });
    return (await this.#write((client) => client.send(command))) !== undefined;
  }

  /** The item afterwards, or nothing if the condition did not hold. */
  async update(key: Key, { update = '', condition, values }: Expressions): Promise<Item | undefined> {
    const stamp = 'SET #format = if_not_exists(#format, :format)';
    const stamped = update.includes('SET ') ? update.replace('SET ', `${stamp}, `) : `${stamp} ${update}`;
    const parameters = parametersOf({ update: stamped, condition, values: { ...values, format: FORMAT } });
    const command = new UpdateItemCommand({ ...this.#address(key), ...parameters, ReturnValues: 'ALL_NEW' });
    const reply = await this.#write((client) => client.send(command));
    return reply?.Attributes && decode(reply.Attributes);
  }

  async delete(key: Key): Promise<void> {
    await this.#write((client) => client.send(new DeleteItemCommand(this.#address(key))));
  }

  #address({ pk, sk }: Key): { TableName: string; Key: Record<string, AttributeValue> } {
    return { TableName: this.#name, Key: encode({ pk, sk }) };
  }

  #write<T>(call: (client: DynamoDBClient) => Promise<T>): Promise<T | undefined> {
    return this.#chaos(() => this.#database(call)).catch((error: Error) => {
      if (error.name !== 'ConditionalCheckFailedException') throw error;
      return undefined;
    });
  }
}

interface Parameters {
  ConditionExpression?: string;
  UpdateExpression?: string;
  ExpressionAttributeNames?: Record<string, string>;
  ExpressionAttributeValues?: Record<string, AttributeValue>;
}

/** DynamoDB refuses names and values that no expression uses, so take both from the text. */
function parametersOf({ condition, update, values = {} }: Expressions): Parameters {
  const names = `${condition} ${update}`.match(/#\w+/g);
  const used = `${condition} ${update}`.match(/:\w+/g);
  return {
    ConditionExpression: condition,
    UpdateExpression: update,
    ...(names && { ExpressionAttributeNames: Object.fromEntries(names.map((name) => [name, name.slice(1)])) }),
    ...(used && {
      ExpressionAttributeValues: encode(Object.fromEntries(used.map((name) => [name, values[name.slice(1)]]))),
    }),
  };
}

function encode(attributes: Attributes): Record<string, AttributeValue> {
  const encoded: Record<string, AttributeValue> = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'string') encoded[name] = { S: value };
    else if (typeof value === 'number') encoded[name] = { N: String(value) };
    else if (value instanceof Set) encoded[name] = { SS: [...value] };
    else if (value) encoded[name] = { B: value };
  }
  return encoded;
}

function decode(encoded: Record<string, AttributeValue>): Item {
  const item: Item = { pk: '', sk: '' };
  for (const [name, { S, N, SS, B }] of Object.entries(encoded)) {
    item[name] = S ?? B ?? (SS ? new Set(SS) : Number(N));
  }
  const format = Number(item.format);
  if (format > FORMAT) throw new NewerFormatError(`the table item ${item.pk} ${item.sk}`, format, FORMAT);
  return item;
}
