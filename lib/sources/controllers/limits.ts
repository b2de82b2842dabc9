import type { Json } from '../../base/json.ts';
import { InvalidError } from './reasons.ts';

const KIB = 2 ** 10;

/** What one tenant can make a pass hold. Sizes are bytes of JSON. */
export const LIMITS = {
  resource: 256 * KIB,
  resourcesInNamespace: 1000,
  bytesInNamespace: 2048 * KIB,
  /** A resource's status, of which only our own condition is read past this size. */
  status: 8 * KIB,
  /** The part of a Function that goes into each of its triggers' CronJobs. */
  function: 16 * KIB,
  secret: 512 * KIB,
  secretsInNamespace: 2048 * KIB,
  /** Each Registry gets a copy. */
  credentials: 16 * KIB,
};

export function bytesOf(value: Json | undefined): number {
  return Buffer.byteLength(JSON.stringify(value ?? null));
}

export function sizeText(bytes: number): string {
  return bytes % KIB ** 2 === 0 ? `${bytes / KIB ** 2} MiB` : `${bytes / KIB} KiB`;
}

/** It does not say by how much, so that it is the same in each pass. */
export function tooLarge(subject: string, limit: number, advice: string): InvalidError {
  return new InvalidError('TooLarge', `${subject} is over the limit of ${sizeText(limit)}; ${advice}`);
}
