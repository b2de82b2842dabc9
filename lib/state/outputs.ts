import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { deflateSync, inflateSync } from 'node:zlib';
import * as z from 'zod';
import { parseExactJson } from '../base/json.ts';
import { once } from '../base/memo.ts';
import { type Document, Documents } from './documents.ts';
import { familyOf } from './summary.ts';
import type { Key, Table } from './table.ts';

/** Whose output it is. */
export interface Slot {
  owner: string;
  profile: string;
}

/** `box` is in base64: the nonce, the tag and the ciphertext. */
const sealed = z.object({ owner: z.string(), profile: z.string(), at: z.number(), box: z.string() });

type Sealed = z.output<typeof sealed>;

export type StoredOutput = Document<Sealed>;

export interface OutputOptions {
  table: Table;
  key: string;
  cluster: string;
  /** Read each family of owners by itself, since only a few will be asked for. */
  narrow: boolean;
}

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const HEAD_BYTES = NONCE_BYTES + 16;

/** What programs have rendered for one cluster, encrypted. It serves one pass. */
export class OutputStore<Output> {
  readonly #documents: Documents<Sealed>;
  readonly #key: Uint8Array;
  readonly #pk: string;
  readonly #narrow: boolean;
  readonly #lists = new Map<string, Promise<Map<string, StoredOutput>>>();

  constructor({ table, key, cluster, narrow }: OutputOptions) {
    this.#documents = new Documents(table, { format: 1, schema: sealed });
    this.#key = new Uint8Array(hkdfSync('sha256', key, '', 'kubestamp stored output', 32));
    this.#pk = `outputs/${cluster}`;
    this.#narrow = narrow;
  }

  /** As it was when the pass first asked: one query answers for all owners. */
  async find(slot: Slot): Promise<StoredOutput | undefined> {
    return (await this.#list(this.#narrow ? `${familyOf(slot.owner)}/` : '')).get(this.#keyOf(slot).sk);
  }

  async all(): Promise<StoredOutput[]> {
    return [...(await this.#list('')).values()];
  }

  reread(slot: Slot): Promise<StoredOutput | undefined> {
    return this.#documents.get(this.#keyOf(slot));
  }

  /** Nothing if it was sealed with another key or for another slot, or has been changed since. */
  open({ key, value }: StoredOutput): Output | undefined {
    const box = Buffer.from(value.box, 'base64');
    try {
      const decipher = createDecipheriv(CIPHER, this.#key, box.subarray(0, NONCE_BYTES), { authTagLength: 16 });
      decipher.setAAD(bindingOf(key)).setAuthTag(box.subarray(NONCE_BYTES, HEAD_BYTES));
      const packed = Buffer.concat([decipher.update(box.subarray(HEAD_BYTES)), decipher.final()]);
      return parseExactJson(inflateSync(packed).toString()) as Output;
    } catch {
      return undefined;
    }
  }

  /** False if someone else has written since `previous` was read. */
  async replace(slot: Slot, previous: StoredOutput | undefined, output: Output): Promise<boolean> {
    const key = this.#keyOf(slot);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key, nonce).setAAD(bindingOf(key));
    const ciphertext = Buffer.concat([cipher.update(deflateSync(JSON.stringify(output))), cipher.final()]);
    const box = Buffer.concat([nonce, cipher.getAuthTag(), ciphertext]).toString('base64');
    return (await this.#documents.replace(key, previous, { ...slot, at: Date.now(), box })) !== undefined;
  }

  delete(stored: StoredOutput): Promise<void> {
    return this.#documents.delete(stored);
  }

  #list(prefix: string): Promise<Map<string, StoredOutput>> {
    return once(this.#lists, prefix, async () => {
      const all = await this.#documents.list(this.#pk, prefix);
      return new Map(all.map((each) => [each.key.sk, each]));
    });
  }

  #keyOf({ owner, profile }: Slot): Key {
    return { pk: this.#pk, sk: `${owner}/${profile}` };
  }
}

function bindingOf({ pk, sk }: Key): Buffer {
  return Buffer.from(`${pk} ${sk}`);
}
