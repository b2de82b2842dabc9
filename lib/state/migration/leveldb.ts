import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

interface Entry {
  key: string;
  sequence: bigint;
  /** None for a deletion. */
  value?: Buffer;
}

const LOG_BLOCK_BYTES = 32_768;
const LOG_HEADER_BYTES = 7;
const FOOTER_BYTES = 48;
const FRAGMENT = { whole: 1, first: 2, last: 4 };
const EDIT = { comparator: 1, log: 2, compaction: 5, removed: 6, added: 7 };

/**
 * All that a LevelDB holds. LevelDB's own library writes to a folder in order to read it, and passes over a record
 * whose checksum is wrong. This only reads, and throws.
 */
export function readLevelDb(folder: string): Map<string, string> {
  const read = (name: string): Buffer => readFileSync(join(folder, name));
  const nameOf = (number: number, type: string): string => `${String(number).padStart(6, '0')}.${type}`;
  const { log, tables } = manifestOf(read(read('CURRENT').toString().trim()));
  const laterLogs = readdirSync(folder).filter((name) => name.endsWith('.log') && Number.parseInt(name, 10) > log);
  const entries = [
    ...[...tables].flatMap((number) => [...tableEntries(read(nameOf(number, 'ldb')))]),
    ...[nameOf(log, 'log'), ...laterLogs].flatMap((name) => [...logEntries(read(name))]),
  ];
  const values = new Map<string, string>();
  for (const { key, value } of entries.sort((a, b) => Number(a.sequence - b.sequence))) {
    if (value) values.set(key, value.toString());
    else values.delete(key);
  }
  return values;
}

/** Which files are in use. */
function manifestOf(file: Buffer): { log: number; tables: Set<number> } {
  const manifest = { log: 0, tables: new Set<number>() };
  for (const edit of recordsOf(file)) {
    while (!edit.isDone) {
      const tag = edit.varint();
      // For the first it is a length, for those about files a level, and for the rest all that there is.
      const number = edit.varint();
      if (tag === EDIT.comparator) edit.take(number);
      if (tag === EDIT.log) manifest.log = number;
      if (tag === EDIT.compaction) edit.sized();
      if (tag === EDIT.removed) manifest.tables.delete(edit.varint());
      if (tag === EDIT.added) {
        const [table] = [edit.varint(), edit.varint(), edit.sized(), edit.sized()];
        manifest.tables.add(table);
      }
    }
  }
  return manifest;
}

function* logEntries(file: Buffer): Generator<Entry> {
  for (const batch of recordsOf(file)) {
    for (let sequence = batch.take(12).readBigUInt64LE(); !batch.isDone; sequence++) {
      const isPut = batch.integer(1) === 1;
      yield { key: batch.sized().toString(), sequence, value: isPut ? batch.sized() : undefined };
    }
  }
}

/** A writer that was killed may leave a record without its last fragment. That write was never reported as done. */
function* recordsOf(file: Buffer): Generator<Reader> {
  let fragments: Buffer[] = [];
  for (let start = 0; start < file.length; start += LOG_BLOCK_BYTES) {
    const block = new Reader(file.subarray(start, start + LOG_BLOCK_BYTES));
    while (!block.isDone && block.at <= LOG_BLOCK_BYTES - LOG_HEADER_BYTES) {
      const checksum = block.integer(4);
      const typed = checked(block.take(block.integer(2) + 1), checksum);
      if (typed[0] === FRAGMENT.whole || typed[0] === FRAGMENT.first) fragments = [];
      fragments.push(typed.subarray(1));
      if (typed[0] === FRAGMENT.whole || typed[0] === FRAGMENT.last) yield new Reader(Buffer.concat(fragments));
    }
  }
}

function* tableEntries(file: Buffer): Generator<Entry> {
  const footer = new Reader(file.subarray(-FOOTER_BYTES));
  // The first block that it names lists filters, which only speed up a search.
  blockAt(file, footer);
  for (const [, handle] of pairsIn(blockAt(file, footer))) {
    for (const [key, value] of pairsIn(blockAt(file, new Reader(handle)))) {
      const tag = key.readBigUInt64LE(key.length - 8);
      yield { key: key.subarray(0, -8).toString(), sequence: tag >> 8n, value: tag & 1n ? value : undefined };
    }
  }
}

function blockAt(file: Buffer, handle: Reader): Buffer {
  const block = new Reader(file.subarray(handle.varint()));
  const typed = checked(block.take(handle.varint() + 1), block.integer(4));
  return typed.at(-1) === 1 ? unsnappy(new Reader(typed.subarray(0, -1))) : typed.subarray(0, -1);
}

/** Each key begins with a part of the one before. The block ends with offsets for searching, and their count. */
function* pairsIn(block: Buffer): Generator<[key: Buffer, value: Buffer]> {
  const pairs = new Reader(block.subarray(0, -4 * (block.readUInt32LE(block.length - 4) + 1)));
  for (let key = Buffer.alloc(0); !pairs.isDone; ) {
    const [shared, own, valueBytes] = [pairs.varint(), pairs.varint(), pairs.varint()];
    key = Buffer.concat([key.subarray(0, shared), pairs.take(own)]);
    yield [key, pairs.take(valueBytes)];
  }
}

/** Snappy is a series of literals, and of copies from what is already unpacked. */
function unsnappy(packed: Reader): Buffer {
  const bytes = Buffer.alloc(packed.varint());
  for (let at = 0; !packed.isDone; ) {
    const tag = packed.integer(1);
    const [kind, size] = [tag & 3, tag >> 2];
    if (kind === 0) {
      at += packed.take((size < 60 ? size : packed.integer(size - 59)) + 1).copy(bytes, at);
    } else {
      const distance = kind === 1 ? (size >> 3) * 256 + packed.integer(1) : packed.integer(kind === 2 ? 2 : 4);
      const end = at + (kind === 1 ? (size & 7) + 4 : size + 1);
      for (; at < end; at++) bytes[at] = bytes[at - distance] ?? 0;
    }
  }
  return bytes;
}

let crcTable: Int32Array | undefined;

/** LevelDB stores a CRC-32C, rotated and offset. */
function checked(bytes: Buffer, stored: number): Buffer {
  crcTable ??= Int32Array.from({ length: 256 }, (_, byte) => {
    let entry = byte;
    for (let bit = 0; bit < 8; bit++) entry = (entry >>> 1) ^ (entry & 1 ? 0x82f63b78 : 0);
    return entry;
  });
  let crc = -1;
  for (const byte of bytes) crc = (crcTable[(crc ^ byte) & 0xff] ?? 0) ^ (crc >>> 8);
  if ((((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0 !== stored) throw new Error('a checksum does not match');
  return bytes;
}

class Reader {
  at = 0;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get isDone(): boolean {
    return this.at === this.#bytes.length;
  }

  take(length: number): Buffer {
    this.at += length;
    if (this.at > this.#bytes.length) throw new Error('a file ends too early');
    return this.#bytes.subarray(this.at - length, this.at);
  }

  integer(length: number): number {
    return this.take(length).readUIntLE(0, length);
  }

  varint(): number {
    const byte = this.integer(1);
    return byte < 128 ? byte : byte - 128 + 128 * this.varint();
  }

  sized(): Buffer {
    return this.take(this.varint());
  }
}
