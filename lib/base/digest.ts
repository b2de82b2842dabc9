import { hash } from 'node:crypto';

/** A short fingerprint of a JSON value. */
export type Digest = (value: unknown) => string;

/**
 * Keyed, so that someone who can read the table cannot test guesses at a secret against it. An HMAC would cost several
 * times as much for each object, and guards only against extending a hash, which keeping 96 of its 256 bits does too.
 */
export function keyedDigest(key: string): Digest {
  const prefix = hash('sha256', key);
  return (value) => hash('sha256', prefix + JSON.stringify(value), 'base64url').slice(0, 16);
}
