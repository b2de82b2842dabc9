import { readFileSync } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { InputError, messageOf } from './errors.ts';

/** For a small file that is read often, where the thread pool would take longer than the read. */
export function readTextFile(path: string, what: string, place = path): string {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    throw new InputError(`cannot read ${what}: ${messageOf(cause)}`, { cause });
  }
  return textOf(bytes, place);
}

/** A file's text, without its byte order mark: UTF-8, or UTF-16 as PowerShell writes it. */
export function textOf(bytes: Uint8Array, file: string): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${file}: not UTF-8 text; save the file as UTF-8`);
  }
}
