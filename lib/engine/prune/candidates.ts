import { groupKindOf, keyOf, namespaceNamed, namespaceOf, type ObjectRef } from '../../kube/manifest.ts';
import { type AppliedObject, familyOf, type Provenance } from '../../state/summary.ts';
import type { Context } from '../context.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { Records, Resolved } from '../desired/resolve.ts';
import { type LiveMetadata, provenanceOf, type Snapshot } from '../live/snapshot.ts';
import { isGuardrail, mustOutlast } from '../object/kinds.ts';
import { isMarkedBy } from '../object/marks.ts';
import type { Problem } from '../result.ts';
import type { Source } from '../source.ts';
import type { Candidate, Standing } from './rules.ts';

export interface PruneOptions {
  sources: Source[];
  /** Whether the workspace has a profile of this name. */
  hasProfile(profile: string): boolean;
  /** Whether a profile's objects stay whatever becomes of their owner, as in report mode. */
  leaves(profile: string): boolean;
  allowMassDelete?: boolean;
}

/** What the phases before pruning have found. */
export interface Evidence {
  runs: OwnerRun[];
  records: Records;
  snapshot: Snapshot;
  resolved: Resolved;
}

export interface Unwanted extends Candidate {
  object: LiveMetadata;
  holder: string;
  isOnRecord: boolean;
}

/** Tells who has a say in each object of ours that no rendered owner wants. */
export class Candidates {
  readonly #context: Context & PruneOptions;
  readonly #evidence: Evidence;
  readonly #runs: Map<string, OwnerRun>;
  readonly #problems: Map<string, Problem[]>;
  /** Whether an owner that is merely out of scope counts as done, to learn what a whole pass would do. */
  readonly #ignoresScope: boolean;
  /** For each source, an owner of which we do not know what it wants. One is enough to cast doubt. */
  readonly #unknown = new Map<string, string>();
  #guarded?: Set<string>;

  constructor(context: Context & PruneOptions, evidence: Evidence, problems: Problem[], ignoresScope = false) {
    const { ledger, sources } = context;
    this.#context = context;
    this.#evidence = evidence;
    this.#runs = new Map(evidence.runs.map((run) => [run.owner.id, run]));
    this.#problems = Map.groupBy(problems, ({ owner }) => owner);
    this.#ignoresScope = ignoresScope;
    if (ledger.has('rebuilt') || evidence.snapshot.isSwept) {
      const recorded = new Set(ledger.summaries.map(({ owner }) => owner));
      for (const { name, dormant = [] } of sources) {
        for (const id of dormant) if (!recorded.has(id)) this.#unknown.set(name, id);
      }
    }
    for (const { rendering, source, owner } of evidence.runs) {
      if (!rendering && source.sharesObjects) this.#unknown.set(source.name, owner.id);
    }
  }

  /** Nothing if the object is not ours. */
  assess(object: LiveMetadata): Unwanted | undefined {
    const { mark, keep } = object;
    const entries = this.#evidence.records.get(keyOf(object)) ?? [];
    const entry = entries.find((each) => each.object.uid === object.uid);
    const provenance = this.#provenanceOf(object, entry?.object);
    const holder = mark?.owner ?? entry?.owner;
    if (!provenance || !holder) return undefined;
    // In report mode only the record can follow a profile's new name.
    const profile = entry?.object.profile ?? mark?.profile ?? '';
    const owners = [...new Set([holder, ...entries.map(({ owner }) => owner), ...this.#bystandersOf(object, holder)])];
    const claimants = owners.map((owner) => this.#standingOf(owner, object, profile));
    // The cluster was renamed, or another name was once pointed at it.
    if (mark && !entry && mark.cluster !== this.#context.cluster)
      claimants.push({ is: 'kept', owner: `cluster ${mark.cluster}` });
    const isLastGuardrail =
      isGuardrail(object) &&
      owners.some((id) => this.#runs.get(id)?.rendering?.offers?.(object, profile)) &&
      !this.#isReplaced(object);
    return { object, holder, provenance, profile, keep, claimants, isLastGuardrail, isOnRecord: entry !== undefined };
  }

  #provenanceOf(object: LiveMetadata, recorded?: AppliedObject): Provenance | undefined {
    return object.mark && !isMarkedBy(object.mark, this.#context.identity) ? undefined : provenanceOf(object, recorded);
  }

  /** Whether a wanted guardrail of the same kind is in the same namespace. */
  #isReplaced(guardrail: ObjectRef): boolean {
    const placeOf = (object: ObjectRef): string => `${groupKindOf(object)} ${object.metadata.namespace}`;
    this.#guarded ??= new Set(
      this.#evidence.resolved.objects.flatMap(({ desired: { manifest, step, run }, listed }) => {
        if (!isGuardrail(manifest) || step.mode === 'report') return [];
        const hasFailed = this.#problems.get(run.owner.id)?.some(({ halts, object }) => halts || object === manifest);
        return hasFailed || (run.skipped && !listed && !this.#ignoresScope) ? [] : placeOf(manifest);
      }),
    );
    return this.#guarded.has(placeOf(guardrail));
  }

  /** Owners that did not render and could want the object. One project has no business in another's own namespace. */
  #bystandersOf(object: ObjectRef, holder: string): string[] {
    const { snapshot, records } = this.#evidence;
    const source = this.#runs.get(holder)?.source;
    if (this.#unknown.size === 0 || !source?.sharesObjects) return [];
    const namespace = keyOf(namespaceNamed(namespaceOf(object) ?? ''));
    const mark = snapshot.objects.get(namespace)?.mark;
    if (!mark?.exclusive || familyOf(mark.owner) !== familyOf(holder)) return [...this.#unknown.values()];
    const residents = [mark.owner, ...(records.get(namespace) ?? []).map(({ owner }) => owner)];
    const outsiders = [...this.#unknown].flatMap(([name, owner]) => (name === source.name ? [] : [owner]));
    return [...residents.filter((owner) => !this.#runs.get(owner)?.rendering), ...outsiders];
  }

  #standingOf(owner: string, object: LiveMetadata, profile: string): Standing {
    const run = this.#runs.get(owner);
    if (!run) return { is: 'kept', owner };
    const { rendering, skipped, retention } = run;
    const problems = this.#problems.get(owner) ?? [];
    const isSkipped = skipped && !(skipped === 'out of scope' && this.#ignoresScope);
    if (!rendering || isSkipped || problems.some(({ halts }) => halts)) return { is: 'unsure', owner };
    return {
      is: 'done',
      leaves: rendering.leaves?.includes(profile) || this.#context.leaves(profile),
      isUnfinished: problems.some((problem) => problem.object && mustOutlast(object, problem.object)),
      request:
        retention?.action === 'delete'
          ? { namespaces: retention.namespaces, covers: retention.uids?.has(object.uid) ?? true }
          : undefined,
    };
  }
}
