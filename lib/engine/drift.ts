import { extend, isPersistent, mustPause } from '../base/back-off.ts';
import { describe, type LiveObject } from '../kube/manifest.ts';
import type { Drift } from '../state/summary.ts';
import type { Converged, Job } from './job.ts';
import type { FieldChange } from './object/content.ts';
import { managersOf } from './object/managed-fields.ts';
import { fieldManagerOf } from './object/marks.ts';

const MOST_FIELDS_RECORDED = 10;

/**
 * Repairs an object that has drifted, or is missing if there is no `live`. It only reports in report mode, and while it
 * backs off from someone who keeps making the same change. `fields` are masked already.
 */
export async function handleDrift(
  { pass, wish, recorded }: Job,
  live: LiveObject | undefined,
  fields: FieldChange[],
  repair: () => Promise<Converged>,
): Promise<Converged> {
  const paths = fields.map(({ path }) => path);
  const managers = live ? managersOf(live, fieldManagerOf(pass.identity), paths) : [];
  const signature = pass.digest([paths, managers]);
  const driftThat = (handling: Drift['handling']): Drift => ({
    object: describe(wish.manifest),
    kind: live ? 'changed' : 'missing',
    fields: paths.slice(0, MOST_FIELDS_RECORDED),
    managers,
    handling,
    at: pass.now,
  });
  const left = { action: 'drifted', fields: pass.dryRun ? fields : undefined } as const;
  if (wish.step.mode === 'report') return { change: left, drift: driftThat('reported') };
  if (mustPause(recorded?.repairs, signature, pass.now)) return { change: left, drift: driftThat('contested') };

  const { change, record } = await repair();
  if (!change) return { record };
  const repairs = extend(recorded?.repairs, signature, pass.now);
  return {
    change: { ...change, action: 'repaired' },
    record: record && { ...record, repairs },
    drift: driftThat(isPersistent(repairs) ? 'contested' : 'repaired'),
  };
}

export function describeContest({ object, managers }: Drift): string {
  const rival = managers.join(' and ') || 'someone';
  return `${object} is contested: ${rival} keeps changing it, so repairs have slowed; stop that, or ignore the field`;
}
