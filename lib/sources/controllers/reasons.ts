import type * as z from 'zod';
import { WaitingError } from '../../engine/source.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { LiveObject } from '../../kube/manifest.ts';

/** A resource, or something that it names, is wrong. The reason is for its Ready condition. */
export class InvalidError extends Error {
  override name = 'InvalidError';
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Something that a resource names does not exist. */
export class MissingError extends WaitingError {
  override name = 'MissingError';
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** The resource itself has gone since it was listed, so there is nobody to tell. */
export class GoneError extends WaitingError {
  override name = 'GoneError';
}

/** Checked here as well as by the CRD, since one that Kubeless installed has no schema. */
export function specOf<Spec>(resource: LiveObject, schema: z.ZodType<Spec>): Spec {
  const { data, error } = schema.safeParse(resource.spec ?? {});
  if (!error) return data;
  const issues = error.issues.map(({ path, message }) => `${['spec', ...path].join('.')}: ${message}`);
  throw new InvalidError(`Invalid${resource.kind}`, issues.join('; '));
}

export function reasonFor(state: 'waiting' | 'failed', cause: unknown): string {
  if (cause instanceof InvalidError || cause instanceof MissingError) return cause.reason;
  if (isBadSchedule(cause)) return 'InvalidSchedule';
  return state === 'waiting' ? 'Waiting' : 'ApplyFailed';
}

/** The server judges a schedule, since only it knows exactly which forms it takes. */
export function isBadSchedule(cause: unknown): boolean {
  return hasStatus(cause, 422) && cause.causes.some(({ field }) => field === 'spec.schedule');
}
