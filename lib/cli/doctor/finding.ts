import { messageOf } from '../../base/errors.ts';

export interface Finding {
  /** `workspace`, `cluster east`, `values.password`. */
  subject: string;
  /** A warning costs a feature, or may be on purpose. */
  verdict: 'ok' | 'warning' | 'failed';
  message: string;
  /** What to do, unless it is ok. */
  mend?: string;
}

/** Ok with the text that `check` gives, or failed with its error. */
export async function attempt(subject: string, mend: string, check: () => string | Promise<string>): Promise<Finding> {
  try {
    return { subject, verdict: 'ok', message: await check() };
  } catch (error) {
    return { subject, verdict: 'failed', message: messageOf(error), mend };
  }
}
