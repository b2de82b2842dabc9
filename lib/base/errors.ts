/** A wrong call or an invalid workspace, found before anything was touched. The command line exits 2. */
export class InputError extends Error {
  override name = 'InputError';
}

/** State that cannot be used. The message names it and the way out, and needs no stack trace. */
export class StateError extends Error {
  override name = 'StateError';
}

/** Stored data that a later release wrote. */
export class NewerFormatError extends StateError {
  override name = 'NewerFormatError';

  constructor(what: string, found: number, supported: number) {
    super(`${what} has format ${found}, and this kubestamp reads up to ${supported}; upgrade kubestamp`);
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
