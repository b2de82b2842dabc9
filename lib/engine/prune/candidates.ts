import { UnreachableError } from '../../kube/errors.ts';
import { isNamespace, keyOf, namespaceNamed, type ObjectRef } from '../../kube/manifest.ts';
import { type AppliedObject, familyOf, type Origin } from '../../state/summary.ts';
import type { Pass } from '../context.ts';
import type { Records } from '../desired/resolve.ts';
import { type Sighting, sightingOf } from '../live/snapshot.ts';
import { mustOutlast } from '../object/kinds.ts';
import { isMarkedBy } from '../object/marks.ts';
import { originOf } from '../ownership.ts';
import { forEach, type Work } from '../work.ts';
import type { Candidate, Standing } from './rules.ts';

export interface Unwanted extends Candidate {
  object: Sighting;
  holder: string;
}

/** Finds the objects of ours that no rendered owner wants, and who has a say in each. */
export class Candidates {
  readonly #pass: Pass;
  readonly #works: Map<string, Work>;
  readonly #records: Records;
  /** For each source, an owner of which we do not know what it wants. One is enough to cast doubt. */
  readonly #unknown = new Map<string, string>();

  constructor(pass: Pass, works: Map<string, Work>, records: Records) {
    this.#pass = pass;
    this.#works = works;
    this.#records = records;
    if (pass.ledger.has('rebuilt') || pass.survey.isSwept) {
      const recorded = new Set(pass.ledger.summaries.map(({ owner }) => owner));
      for (const { name, dormant = [] } of pass.sources) {
        for (const id of dormant) if (!recorded.has(id)) this.#unknown.set(name, id);
      }
    }
    for (const { rendering, source, owner } of works.values()) {
      if (!rendering && source.sharesObjects) this.#unknown.set(source.name, owner.id);
    }
  }

  /** Also notes, in `pass.gone`, what is on record and no longer there or no longer ours. */
  async findUnwanted(): Promise<Sighting[]> {
    const { survey, gone } = this.#pass;
    const wanted = new Set(this.#works.values().flatMap((work) => work.wanted.keys()));
    const unsighted = [...this.#records].filter(([key]) => !wanted.has(key) && !survey.sightings.has(key));
    await forEach(
      this.#pass,
      unsighted.flatMap(([, entries]) => entries.slice(0, 1)),
      ({ object }) =>
        this.#lookFor(object).catch((error) => {
          // An object that cannot be read is not known to be gone, and stays on record.
          if (error instanceof UnreachableError) throw error;
        }),
    );
    const unwanted = [...survey.sightings].filter(([key, { terminating }]) => !wanted.has(key) && !terminating);
    for (const [key, object] of unwanted) if (!this.#originOf(object)) gone.add(key);
    return unwanted.map(([, object]) => object);
  }

  /** Nothing if the object is not ours. */
  assess(object: Sighting): Unwanted | undefined {
    const { mark, keep } = object;
    const entries = this.#records.get(keyOf(object)) ?? [];
    const entry = this.#entryOf(object);
    const origin = this.#originOf(object);
    const holder = mark?.owner ?? entry?.owner;
    if (!origin || !holder) return undefined;
    // In report mode only the record can follow a profile's new name.
    const profile = entry?.object.profile ?? mark?.profile ?? '';
    const owners = new Set([holder, ...entries.map(({ owner }) => owner), ...this.#bystandersOf(object, holder)]);
    const parties = [...owners].map((owner) => this.#standingOf(owner, object, profile));
    // The cluster was renamed, or this API server had a second name that is merely absent now.
    if (mark && !entry && mark.cluster !== this.#pass.cluster)
      parties.push({ is: 'kept', owner: `cluster ${mark.cluster}` });
    return { object, holder, origin, profile, keep, parties };
  }

  #originOf(object: Sighting): Origin | undefined {
    const { identity, cluster, fleetClusters } = this.#pass;
    const { mark } = object;
    const entry = this.#entryOf(object);
    if (mark && !isMarkedBy(mark, identity)) return undefined;
    // What was made under another of the workspace's names for this API server is that name's to prune.
    if (mark && !entry && mark.cluster !== cluster && fleetClusters.includes(mark.cluster)) return undefined;
    return originOf(object, entry?.object);
  }

  #entryOf(object: Sighting): { owner: string; object: AppliedObject } | undefined {
    return this.#records.get(keyOf(object))?.find((entry) => entry.object.uid === object.uid);
  }

  /** It may only have lost its label. */
  async #lookFor(recorded: AppliedObject): Promise<void> {
    const { survey, client, identity, gone } = this.#pass;
    const listing = survey.listingOf(recorded);
    if (!listing || listing.state === 'failed') return;
    const live = listing.state === 'listed' ? await client.get(listing.resource, recorded) : undefined;
    if (live) survey.sightings.set(keyOf(live), sightingOf(live, identity));
    else gone.add(keyOf(recorded));
  }

  /** Owners that did not render and could want the object. One project has no business in another's own namespace. */
  #bystandersOf(object: ObjectRef, holder: string): string[] {
    const source = this.#works.get(holder)?.source;
    if (this.#unknown.size === 0 || !source?.sharesObjects) return [];
    const namespace = keyOf(
      namespaceNamed(isNamespace(object) ? object.metadata.name : (object.metadata.namespace ?? '')),
    );
    const mark = this.#pass.survey.sightings.get(namespace)?.mark;
    if (!mark?.exclusive || familyOf(mark.owner) !== familyOf(holder)) return [...this.#unknown.values()];
    const residents = [mark.owner, ...(this.#records.get(namespace) ?? []).map(({ owner }) => owner)];
    const outsiders = [...this.#unknown].flatMap(([name, owner]) => (name === source.name ? [] : [owner]));
    return [...residents.filter((owner) => !this.#works.get(owner)?.rendering), ...outsiders];
  }

  #standingOf(owner: string, object: ObjectRef, profile: string): Standing {
    const work = this.#works.get(owner);
    if (!work) return { is: 'kept', owner };
    const { rendering, skipped, halted, problems, fate } = work;
    if (!rendering || skipped || halted) return { is: 'unsure', owner };
    return {
      is: 'done',
      leaves: Boolean(rendering.leaves?.includes(profile) || this.#pass.leaves?.(profile)),
      isUnfinished: problems.some((problem) => problem.object && mustOutlast(object, problem.object)),
      request: fate?.action === 'delete' ? fate : undefined,
    };
  }
}
