import { batchesOf } from '../../base/lists.ts';
import { isStale } from '../../kube/errors.ts';
import { describe, isNamespace, keyOf, refOf } from '../../kube/manifest.ts';
import type { Pass } from '../context.ts';
import type { Records, Target } from '../desired/resolve.ts';
import { type Sighting, sightingOf } from '../live/snapshot.ts';
import { isProtected, rankOf } from '../object/kinds.ts';
import { isMarkedBy } from '../object/marks.ts';
import { release } from '../release.ts';
import { forEach, problemOf, type Work } from '../work.ts';
import { Candidates, type Unwanted } from './candidates.ts';
import { isMassDelete, type Verdict, verdictOn } from './rules.ts';

type Judged = Unwanted & { verdict: Verdict };

const DELETES_BETWEEN_CHECKS = 500;
const ATTEMPTS = 3;

/** Removes what no owner wants any longer. Call `prepare` before the pass writes anything, and `run` afterwards. */
export class Pruning {
  readonly #pass: Pass;
  readonly #works: Map<string, Work>;
  readonly #candidates: Candidates;
  #unwanted: Sighting[] = [];
  #isHeld = false;

  constructor(pass: Pass, works: Map<string, Work>, records: Records) {
    this.#pass = pass;
    this.#works = works;
    this.#candidates = new Candidates(pass, works, records);
  }

  /** A mass delete is held first: what this pass creates would bring it under the share for the next. */
  async prepare(): Promise<void> {
    const pass = this.#pass;
    this.#unwanted = await this.#candidates.findUnwanted();
    const judged = this.#judge();
    const unconfirmed = judged.filter(({ verdict }) => verdict.action === 'delete' && !verdict.requested);
    const prunable = unconfirmed.length > 0 ? countPrunable(pass) : 0;
    this.#isHeld =
      !pass.allowMassDelete && isMassDelete(unconfirmed.length, prunable, pass.ledger.has('massDeleteHeld'));
    // A pass that is narrowed, or unsure of some objects, has not seen all that was held.
    const isSure = judged.every(({ parties }) => parties.every(({ is }) => is !== 'unsure'));
    const seesAll = !pass.inScope && !pass.signal.aborted && (pass.allowMassDelete || (isSure && pass.survey.isWhole));
    if (!pass.dryRun && (this.#isHeld || seesAll)) await pass.ledger.set('massDeleteHeld', this.#isHeld);
    if (!this.#isHeld) return;
    if (pass.dryRun) for (const each of unconfirmed) this.#note(each, 'held');
    pass.problems.set(
      'mass delete',
      `mass delete blocked: ${unconfirmed.length} of ${prunable} prunable objects would go; ` +
        'check them with "kubestamp plan", then confirm with "kubestamp sync --allow-mass-delete"',
    );
  }

  async run(targets: Target[]): Promise<void> {
    const pass = this.#pass;
    const judged = spareOccupied(this.#judge(), targets);
    pass.orphans = judged.flatMap(({ object, holder, verdict }) =>
      verdict.action === 'orphan' ? [{ object: describe(object), owner: holder, reason: verdict.reason }] : [],
    );
    const doomed = judged.filter(({ verdict }) => 'requested' in verdict && (verdict.requested || !this.#isHeld));
    const ranks = [...Map.groupBy(doomed, ({ object }) => rankOf(object))].sort(([a], [b]) => b - a);
    for (const batch of ranks.flatMap(([, rank]) => batchesOf(rank, DELETES_BETWEEN_CHECKS))) {
      if (!pass.dryRun && !(await pass.mayDelete())) {
        pass.problems.set('pruning', 'pruning waits for the next pass, because the input has changed during this one');
        return;
      }
      await forEach(pass, batch, (each) =>
        this.#remove(each).catch((error) => {
          this.#works.get(each.holder)?.problems.push(problemOf(error, `cannot remove ${describe(each.object)}`));
        }),
      );
    }
  }

  #judge(objects = this.#unwanted): Judged[] {
    const candidates = objects.flatMap((object) => this.#candidates.assess(object) ?? []);
    return candidates.map((candidate) => ({ ...candidate, verdict: verdictOn(candidate) }));
  }

  async #remove(judged: Judged, attempt = 1): Promise<void> {
    const pass = this.#pass;
    const { object, verdict } = judged;
    const { uid, resourceVersion } = object;
    const listing = pass.survey.listingOf(object);
    if (listing?.state !== 'listed') return;
    try {
      if (!pass.dryRun && verdict.action === 'release') await release(pass, listing.resource, object);
      else if (!pass.dryRun) await pass.client.delete(listing.resource, object, { uid, resourceVersion });
      this.#note(judged);
      pass.gone.add(keyOf(object));
    } catch (error) {
      if (!isStale(error) || attempt === ATTEMPTS) throw error;
      // It has changed since the survey: perhaps only its status, perhaps by an annotation to keep it.
      const live = await pass.client.get(listing.resource, object);
      const [again] = this.#judge(live?.metadata.uid === uid ? [sightingOf(live, pass.identity)] : []);
      if (again?.verdict.action === verdict.action) await this.#remove(again, attempt + 1);
    }
  }

  #note({ object, holder, verdict }: Judged, note?: 'held'): void {
    const action = verdict.action === 'delete' ? 'deleted' : 'released';
    this.#pass.changes.push({ action, object: refOf(object), owner: holder, note });
  }
}

function countPrunable({ survey, identity }: Pass): number {
  const isPrunable = (each: Sighting): boolean =>
    each.mark?.origin === 'created' && isMarkedBy(each.mark, identity) && !isProtected(each);
  return [...survey.sightings.values()].filter(isPrunable).length;
}

/** Deleting a namespace deletes all that is in it, so it stays while anything in it is wanted or kept on purpose. */
function spareOccupied(judged: Judged[], targets: Target[]): Judged[] {
  const isDoomedNamespace = ({ object, verdict }: Judged): boolean =>
    isNamespace(object) && verdict.action === 'delete';
  if (!judged.some(isDoomedNamespace)) return judged;
  const staying = judged.filter(
    ({ keep, parties }) => keep || parties.some((party) => party.is !== 'done' || !party.request),
  );
  const objects = [...targets.map(({ wish }) => wish.manifest), ...staying.map(({ object }) => object)];
  const occupants = new Map(objects.map((object) => [object.metadata.namespace, describe(object)]));
  return judged.map((each) => {
    const occupant = isDoomedNamespace(each) && occupants.get(each.object.metadata.name);
    return occupant ? { ...each, verdict: { action: 'orphan', reason: `it holds ${occupant}, which stays` } } : each;
  });
}
