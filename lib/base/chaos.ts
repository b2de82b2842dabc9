import { InputError } from './errors.ts';

/** Wraps every write to Kubernetes and to the table. */
export type Chaos = <T>(write: () => Promise<T>) => Promise<T>;

export const noChaos: Chaos = (write) => write();

/** Fails the given share of writes: half of those before they are sent, half after they have landed. */
export function chaosFrom(setting: string | undefined, random: () => number = Math.random): Chaos {
  if (!setting) return noChaos;
  const ratio = Number(setting);
  if (!(ratio >= 0 && ratio <= 1)) throw new InputError(`CHAOS_RATIO must be a number from 0 to 1, not "${setting}"`);
  return async (write) => {
    const draw = random();
    if (draw < ratio / 2) throw new Error('chaos: the write was not sent');
    const result = await write();
    if (draw < ratio) throw new Error('chaos: the reply was lost');
    return result;
  };
}
