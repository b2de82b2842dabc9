import { once } from '../../base/memo.ts';
import type { Manifest } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { DesiredObject } from '../desired/render.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { freshCopy } from '../fresh-copy.ts';
import type { Catalog } from '../live/catalog.ts';
import { fingerprintOf } from '../object/content.ts';
import { foreignFieldsIn } from '../object/foreign-fields.ts';
import type { Mark } from '../object/marks.ts';
import { within } from '../stragglers.ts';
import { bodyOf } from './compare.ts';
import { leftoversIn } from './leftovers.ts';

export type Turn = Exclude<Context['verify'], 'all' | undefined>;

/** An object that looks right, with the fingerprint and the warnings that an apply of it should give again. */
export interface Trusted {
  manifest: Manifest;
  uid?: string;
  mark?: Mark;
  content?: string;
  warnings?: string[];
}

const FEWEST = 4;
const PATIENCE_MS = 1000;

/**
 * The server's answer to an apply can be a faulty webhook's, and would be trusted for ever. So each pass takes its turn
 * with a few of the objects that look right. Returns the keys of those that must be compared.
 */
export async function suspectsAmong(
  context: Context,
  catalog: Catalog,
  runs: OwnerRun[],
  untouched: ResolvedObject[],
  turn: Turn,
): Promise<Set<string>> {
  const due = dueAmong(runs, turnsOf(turn, runs));
  const sample = untouched.filter(({ desired }) => due.has(desired.key) && desired.step.mode !== 'once');
  const answers = await verifyAll(
    context,
    catalog,
    sample.map(({ desired: { manifest }, recorded, listed }) => {
      return {
        manifest,
        uid: listed?.uid,
        mark: listed?.mark,
        content: recorded?.content,
        warnings: recorded?.warnings,
      };
    }),
  );
  return new Set(sample.flatMap(({ desired }, index) => (answers[index] ? desired.key : [])));
}

export function verifiableOf({ objects }: OwnerRun): DesiredObject[] {
  return objects.filter(({ step }) => step.mode !== 'once');
}

/** By owner, the indexes of its verifiable objects that are due. Owners that are not rendered yet need their `counts`. */
export function turnsOf(
  turn: Turn,
  runs: OwnerRun[],
  counts = runs.map((run) => verifiableOf(run).length),
): Map<string, Set<number>> {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const due = new Set(indexesFor(turn, total));
  const turns = new Map<string, Set<number>>();
  let first = 0;
  for (const [place, { owner }] of runs.entries()) {
    const count = counts[place] ?? 0;
    for (let index = 0; index < count; index++)
      if (due.has(first + index)) once(turns, owner.id, () => new Set()).add(index);
    first += count;
  }
  return turns;
}

/** By key. */
export function dueAmong(runs: OwnerRun[], turns: Map<string, Set<number>>): Map<string, DesiredObject> {
  const due = runs.flatMap((run) => {
    const indexes = turns.get(run.owner.id);
    return indexes ? verifiableOf(run).filter((_, index) => indexes.has(index)) : [];
  });
  return new Map(due.map((desired) => [desired.key, desired]));
}

/** Whose turn it is among all the owners' verifiable objects, so that each has one in a day. */
function indexesFor({ turn, passesPerDay }: Turn, total: number): number[] {
  const count = Math.min(total, Math.max(FEWEST, passesPerDay ? Math.ceil(total / passesPerDay) : 0));
  return Array.from({ length: count }, (_, index) => (turn * count + index) % total);
}

/** For each, whether it must be compared. */
export function verifyAll(context: Context, catalog: Catalog, sample: Trusted[]): Promise<(boolean | undefined)[]> {
  const patienceMs = PATIENCE_MS * Math.ceil(sample.length / context.client.concurrency);
  // A refusal, or a webhook that hangs, says nothing about an object that needs no write.
  const verify = (trusted: Trusted): Promise<boolean> => differs(context, catalog, trusted).catch(() => false);
  return Promise.all(sample.map((trusted) => within(patienceMs, verify(trusted))));
}

async function differs(context: Context, catalog: Catalog, trusted: Trusted): Promise<boolean> {
  const { client } = context;
  const { manifest, uid, mark, content } = trusted;
  const resource = await catalog.resourceOf(manifest);
  const body = bodyOf(manifest, mark, { uid });
  const applied = await client.apply(resource, body, true);
  const warnings = client.takeWarnings(applied)?.length ?? 0;
  if (fingerprintOf(context, applied) !== content || foreignFieldsIn(applied, body, mark).length > 0) return true;
  if ((await leftoversIn(client, resource, manifest, applied, mark)).length > 0) return true;
  // A policy can come or go while the object stays the same.
  const known = trusted.warnings?.length ?? 0;
  if (warnings >= known) return warnings > known;
  // The server gives some warnings only about a new object, though their cause stands.
  return (await freshCopy(client, { resource, body: manifest, mark })).warnings.length < known;
}
