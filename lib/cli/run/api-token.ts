import { hash, timingSafeEqual } from 'node:crypto';
import { InputError } from '../../base/errors.ts';
import { readTextFile } from '../../base/text.ts';

/** One a line, so that the old and the new can both be good during a rotation. No message holds one. */
export function readTokens(file: string): string[] {
  const lines = readTextFile(file, "the API's token").split('\n');
  // A comment must not be taken for a token.
  const tokens = lines.map((line) => line.trim()).filter((line) => line && !line.startsWith('#'));
  if (tokens.length > 0 && tokens.every((token) => /^[!-~]+$/.test(token))) return tokens;
  throw new InputError(`${file}: must hold a token with no spaces in it; make one with "openssl rand -hex 32"`);
}

/** Digests are compared, so that the time taken tells nothing of a token, not even its length. */
export function isAuthorized(authorization: string | undefined, tokens: string[]): boolean {
  const offered = hash('sha256', /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1] ?? '', 'buffer');
  return tokens.filter((token) => timingSafeEqual(offered, hash('sha256', token, 'buffer'))).length > 0;
}
