// The terminal and the page say these alike. The page gets their source text, so each must use nothing outside itself.
import type { Drift } from '../../state/summary.ts';
import type { StateCounts } from './model.ts';

export function ago(time: number | undefined, now: number): string {
  if (time === undefined) return 'never';
  const seconds = Math.max(0, (now - time) / 1000);
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)} h ago` : `${Math.floor(seconds / 86_400)} days ago`;
}

export function tally(counts: StateCounts): string {
  return Object.entries(counts)
    .map(([state, count]) => `${count.toLocaleString('en')} ${state}`)
    .join(', ');
}

export function whoDidWhat({ kind, managers, fields, handling }: Drift): string {
  if (kind === 'missing') return handling === 'reported' ? 'it does not exist' : 'someone deleted it';
  return `${managers.join(' and ') || 'someone'} changed ${fields.join(', ') || 'it'}`;
}
