import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import type { RequestListener, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { ClassicLevel } from 'classic-level';
import dynalite from 'dynalite';
import { InputError, messageOf } from '../base/errors.ts';
import type { Database } from './table.ts';

export const EMBEDDED_TABLE = 'kubestamp';

const IDLE_MS = 25;
const LOCK_PATIENCE_MS = 60_000;

interface Opening {
  client: DynamoDBClient;
  close(): Promise<void>;
}

/**
 * DynamoDB in this process, with its files in `folder`, or in memory if there is none.
 *
 * Only one process can have those files open, so each opens them for a burst of calls and then lets go. The lock is the
 * operating system's: it ends with the process that held it, however that ended.
 */
export class EmbeddedDatabase {
  readonly #folder?: string;
  #opening?: Promise<Opening>;
  #closing: Promise<void> = Promise.resolve();
  #idle?: NodeJS.Timeout;
  #key?: Promise<string>;
  #calls = 0;

  constructor(folder?: string) {
    this.#folder = folder;
  }

  readonly lend: Database = async (call) => {
    clearTimeout(this.#idle);
    this.#calls++;
    try {
      this.#opening ??= this.#closing.then(() => open(this.#folder));
      return await call((await this.#opening).client);
    } finally {
      if (--this.#calls === 0 && this.#folder) this.#idle = setTimeout(() => this.close(), IDLE_MS);
    }
  };

  /** The key for digests. It lies beside the table, and is made under the lock so that two first runs agree. */
  digestKey(): Promise<string> {
    const folder = this.#folder;
    this.#key ??= folder ? this.lend(() => keyIn(folder)) : Promise.resolve(randomUUID());
    return this.#key;
  }

  close(): Promise<void> {
    clearTimeout(this.#idle);
    // A failure to open has reached the caller already.
    this.#closing = this.#opening?.then((opening) => opening.close()).catch(() => {}) ?? this.#closing;
    this.#opening = undefined;
    return this.#closing;
  }
}

async function open(folder?: string): Promise<Opening> {
  if (!folder) return serveNewTable();
  const lock = await lockFolder(folder);
  const path = join(folder, 'table');
  try {
    if (!existsSync(path)) {
      // Made aside, because a table that is interrupted while being created never becomes usable.
      await rm(`${path}.new`, { recursive: true, force: true });
      await (await serveNewTable(`${path}.new`)).close();
      await rename(`${path}.new`, path);
    }
    const { client, close } = await serve(path);
    return { client, close: () => close().finally(() => lock.close()) };
  } catch (error) {
    await lock.close();
    throw error;
  }
}

async function serveNewTable(path?: string): Promise<Opening> {
  const opening = await serve(path);
  await createTable(opening.client, EMBEDDED_TABLE);
  return opening;
}

async function serve(path?: string): Promise<Opening> {
  const accessKeyId = randomUUID();
  const server = dynalite({ createTableMs: 0, path });
  admitOnly(server, accessKeyId);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = new DynamoDBClient({
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    region: 'local',
    credentials: { accessKeyId, secretAccessKey: 'unused' },
    // The user's AWS settings are for AWS.
    defaultsMode: 'standard',
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  });
  const close = async (): Promise<void> => {
    client.destroy();
    server.closeAllConnections();
    await promisify(server.close.bind(server))();
  };
  return { client, close };
}

export async function createTable(client: DynamoDBClient, TableName: string): Promise<void> {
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
  while ((await client.send(new DescribeTableCommand({ TableName }))).Table?.TableStatus !== 'ACTIVE') await sleep(2);
}

async function keyIn(folder: string): Promise<string> {
  const file = join(folder, 'key');
  if (!existsSync(file)) {
    await writeFile(`${file}.new`, randomUUID() + randomUUID(), { mode: 0o600 });
    await rename(`${file}.new`, file);
  }
  return readFile(file, 'utf8');
}

/** dynalite checks no signature, and other users of the machine can reach a loopback port. */
function admitOnly(server: Server, accessKeyId: string): void {
  const [answer] = server.listeners('request') as RequestListener[];
  server.removeAllListeners('request').on('request', (request, response) => {
    if (request.headers.authorization?.includes(accessKeyId)) answer?.(request, response);
    else response.writeHead(403).end();
  });
}

/** An empty LevelDB, for its file lock: dynalite crashes rather than wait for its own. */
async function lockFolder(folder: string): Promise<ClassicLevel> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(join(folder, '.gitignore'), '*\n');
  } catch (cause) {
    throw new InputError(`the embedded state needs ${folder} to be writable, even to read it: ${messageOf(cause)}`, {
      cause,
    });
  }
  const deadline = Date.now() + LOCK_PATIENCE_MS;
  for (;;) {
    const lock = new ClassicLevel(join(folder, 'lock'));
    try {
      await lock.open();
      return lock;
    } catch (error) {
      const { cause } = error as { cause?: NodeJS.ErrnoException };
      if (cause?.code !== 'LEVEL_LOCKED') throw new Error(`cannot open ${folder}: ${cause?.message}`, { cause });
      if (Date.now() > deadline) throw new Error(`another kubestamp has held ${folder} for a minute; is it suspended?`);
      await sleep(5 + Math.random() * 15);
    }
  }
}
