import { InputError, messageOf, NewerFormatError, StateError } from '../../base/errors.ts';

/** SQLite's primary result codes. */
const CODES: Record<number, string> = {
  3: 'EPERM',
  5: 'EBUSY',
  8: 'EROFS',
  10: 'EIO',
  13: 'ENOSPC',
  14: 'EACCES',
  15: 'EBUSY',
};

/** What the file system and the locks do not explain is damage. */
export function explained(cause: unknown, folder: string): Error {
  const { code: errno = '', errcode = 0 } = cause as { code?: string; errcode?: number };
  const code = CODES[errcode & 0xff] ?? errno;
  // SQLite may quote the damaged bytes.
  const detail = messageOf(cause).replace(/\p{Cc}/gu, '?');
  const say = (what: string, advice: string, Kind = StateError): Error =>
    new Kind(`the state in ${folder} ${what} (${detail}); ${advice}`, { cause });
  if (cause instanceof NewerFormatError) return say('is from a later release', 'if there is none, restore a backup');
  if (cause instanceof StateError) return cause;
  // One wrong byte in its header also makes SQLite take a file for read-only.
  if (errcode === 8) return say('cannot be written', 'check the modes of its files, or restore state.db from a backup');
  if (code === 'EBUSY') return say('stays locked', 'resume or end the other process that is using it');
  if (/^E(NOSPC|DQUOT|FBIG|IO)$/.test(code)) {
    return say('is on a disk that is full or failing', 'make room there, or move the folder and name it with --state');
  }
  if (/^E[A-Z]+$/.test(code)) {
    return say('cannot be used', 'make it a folder that you can write to, or name another with --state', InputError);
  }
  return say('is damaged', 'restore state.db from a backup, or move it away and add its projects again');
}
