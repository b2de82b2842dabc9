import { keyOf } from '../../kube/manifest.ts';
import type { ResourceSummary } from '../../state/summary.ts';
import type { Pass } from '../context.ts';
import { isMarkedBy } from '../object/marks.ts';
import type { Fate, Source } from '../source.ts';
import { problemOf, type Work, workFor } from '../work.ts';

/** The owners that a pass deals with: those that the sources list, and those of which only traces are left. */
export class Roster {
  readonly works = new Map<string, Work>();
  readonly #answered = new Map<string, Source>();
  readonly #summaries = new Map<string, ResourceSummary>();

  /** Asks the sources, and loads what the ledger has on their owners. */
  async call(pass: Pass): Promise<void> {
    const asking = Promise.all(pass.sources.map((source) => this.#ask(pass, source)));
    const [listed] = await Promise.all([asking.then((lists) => lists.flat()), pass.partial || pass.ledger.load()]);
    const ids = listed.map(({ owner }) => owner.id);
    if (pass.partial) await pass.ledger.load(ids);
    for (const summary of pass.partial ? pass.ledger.summariesOf(ids) : pass.ledger.summaries)
      this.#summaries.set(summary.owner, summary);
    for (const { owner, source } of listed)
      this.works.set(owner.id, workFor(pass, owner, source, this.#summaries.get(owner.id)));
  }

  progressOf(ownerId: string): ReturnType<Pass['progressOf']> {
    const work = this.works.get(ownerId);
    if (!work) return 'unlisted';
    return work.rendering ? 'rendered' : 'unrendered';
  }

  /** Adds, as owners that want nothing, those that the ledger or the cluster names and that are known to be gone. */
  addDeparted(pass: Pass): void {
    const marks = pass.survey.sightings
      .values()
      .flatMap(({ mark }) => (mark && isMarkedBy(mark, pass.identity) ? [mark.owner] : []));
    for (const id of new Set([...this.#summaries.keys(), ...marks])) {
      const source = this.works.has(id) ? undefined : this.#sourceOf(id);
      const fate = source?.fate(id);
      if (!source || !fate || fate.action === 'keep') continue;
      const rendering = { steps: [], leaves: fate.action === 'delete' ? fate.leaves : [] };
      const work = workFor(pass, { id, render: () => rendering }, source, this.#summaries.get(id));
      this.works.set(id, { ...work, fate, rendering });
    }
  }

  /** What is new about owners that are merely absent: that they are, or that some of their objects are gone. */
  *absentees(pass: Pass): Generator<[string, ResourceSummary | undefined]> {
    for (const [id, summary] of this.#summaries) {
      const isUnanswered = !this.#sourceOf(id) && pass.sources.some(({ name }) => id.startsWith(`${name}/`));
      if (this.works.has(id) || isUnanswered || pass.inScope?.(id) === false) continue;
      const fate: Fate | undefined = this.#sourceOf(id)?.fate(id);
      const message = fate?.action === 'keep' ? fate.reason : 'no longer enabled in the workspace';
      const objects = summary.objects.filter((object) => !pass.gone.has(keyOf(object)));
      const since = summary.state === 'kept' ? summary.since : pass.now;
      if (objects.length === 0) yield [id, undefined];
      else if (summary.state !== 'kept' || summary.message !== message || objects.length < summary.objects.length) {
        yield [id, { ...summary, state: 'kept', since, message, objects }];
      }
    }
  }

  async #ask(pass: Pass, source: Source): Promise<Pick<Work, 'owner' | 'source'>[]> {
    try {
      const owners = await source.owners();
      this.#answered.set(source.name, source);
      return owners.map((owner) => ({ owner, source }));
    } catch (error) {
      pass.problems.set(source.name, problemOf(error, source.name).message);
      return [];
    }
  }

  /** Nothing if the source failed to list its owners, which is no evidence that any is gone. */
  #sourceOf(ownerId: string): Source | undefined {
    return this.#answered.get(ownerId.slice(0, ownerId.indexOf('/')));
  }
}
