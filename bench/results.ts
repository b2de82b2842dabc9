/** One figure: how long a contender took for a piece of work, or how much of something else it used. */
export interface Sample {
  /** A table of the report. */
  section: string;
  /** Its row. */
  work: string;
  /** Its column. */
  who: string;
  value: number;
  unit: Unit;
}

export type Unit = 's' | 'MB' | '$' | '×' | '';

export type Recorder = (work: string, who: string, value: number, unit?: Unit) => void;

export class Results {
  readonly samples: Sample[];

  constructor(samples: Sample[]) {
    this.samples = samples;
  }

  /** NaN if it was not measured. */
  median(section: string, work: string, who: string): number {
    const matching = this.samples.filter((each) => each.section === section && each.work === work && each.who === who);
    return medianOf(matching.map(({ value }) => value));
  }
}

export function medianOf(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (Number(sorted[Math.floor(middle)]) + Number(sorted[Math.ceil(middle)])) / 2;
}

export async function seconds(action: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await action();
  return (performance.now() - start) / 1000;
}

export function formatted(value: number, unit: Unit): string {
  if (!Number.isFinite(value)) return 'not measured';
  if (unit === '$') {
    const dollars = Math.abs(value).toLocaleString('en', { style: 'currency', currency: 'USD' });
    return value < 0 ? `−${dollars}` : dollars;
  }
  if (unit === '×') return `${Number(value.toPrecision(3))}×`;
  if (unit === 's' && value < 0.02) return `${(value * 1000).toFixed(1)} ms`;
  if (unit === 's') return value < 0.9995 ? `${Math.round(value * 1000)} ms` : `${value.toPrecision(3)} s`;
  return `${Math.round(value).toLocaleString('en')} ${unit}`.trim();
}

/** A time counts only if the work was done. */
export function expectCounts(found: Record<string, unknown> | undefined, expected: Record<string, unknown>): void {
  if (Object.entries(expected).every(([name, value]) => found?.[name] === value)) return;
  throw new Error(`expected ${JSON.stringify(expected)}, and got ${JSON.stringify(found ?? null).slice(0, 2000)}`);
}
