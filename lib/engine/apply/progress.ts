import { describe, isNamespace, keyOf } from '../../kube/manifest.ts';
import type { Drift } from '../../state/summary.ts';
import type { Context, Paused } from '../context.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { DesiredObject } from '../desired/render.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import type { Snapshot } from '../live/snapshot.ts';
import { haltedBy, type Problem } from '../result.ts';
import { type Applied, Totals, writeIn } from './applied.ts';
import type { Facts, Live } from './decide.ts';
import { Dependencies } from './dependencies.ts';
import { Guardrails } from './guardrails.ts';
import { placeOf } from './order.ts';
import type { TaskResult } from './task.ts';

type ProgressContext = Pick<Context, 'identity'> & { awaitReady?: boolean };

/** What has become of each object so far, and what that means for its owners and for the objects after it. */
export class Progress {
  readonly #totals: Totals;
  readonly dependencies: Dependencies;
  readonly #context: ProgressContext;
  readonly #halted: Set<string>;
  readonly #guardrails = new Guardrails();
  readonly #namespaces = new Map<string | undefined, Live['namespace']>();
  /** By profile: one example is enough. */
  readonly #incidents = new Map<string, string>();

  constructor(
    context: ProgressContext,
    { runs, snapshot }: { runs: OwnerRun[]; snapshot: Snapshot },
    facts: Facts,
    earlier: Problem[],
  ) {
    this.#context = context;
    this.#totals = new Totals(snapshot, facts);
    this.dependencies = new Dependencies(runs, earlier);
    this.#halted = haltedBy(earlier);
    const problems = Map.groupBy(earlier, ({ owner }) => owner);
    for (const run of runs) {
      const lacking = run.rendering
        ? problems.get(run.owner.id)?.flatMap(({ object }) => object ?? [])
        : run.owner.guardrails?.().filter((object) => !snapshot.objects.has(keyOf(object)));
      for (const object of lacking ?? []) this.#guardrails.lacks(run, object);
    }
  }

  get result(): Applied {
    return { ...this.#totals.result, clusterProblems: [...this.#incidents.values()] };
  }

  activeIn({ agreeing }: ResolvedObject): DesiredObject[] {
    return agreeing.filter(({ run }) => !run.skipped && !this.#halted.has(run.owner.id));
  }

  /** What the objects before it tell about this one. */
  knownOf({ desired }: ResolvedObject, active: DesiredObject[]): Pick<Live, 'namespace' | 'withheld'> {
    const reasons = active.map((each) => this.#guardrails.withholds(each));
    return {
      namespace: this.#namespaces.get(desired.manifest.metadata.namespace),
      withheld: reasons.every(Boolean) ? reasons[0] : undefined,
    };
  }

  /** Deals at once with an object that needs no request. True for the others. */
  admit(resolved: ResolvedObject, isTrusted: boolean): boolean {
    const { desired, agreeing, recorded, listed } = resolved;
    if (listed?.mark?.flyte && isNamespace(listed)) this.#namespaces.set(listed.metadata.name, 'flyte');
    const active = this.activeIn(resolved);
    if (active.length === 0) {
      const isCurrent = recorded?.ready && (recorded.wanted === desired.digest || desired.step.mode === 'once');
      if (!isCurrent) this.#holdBack(agreeing, `${describe(desired.manifest)} is not ready`, true);
    } else if (isTrusted) {
      this.#note(resolved, active, { record: recorded });
    } else {
      for (const { run } of agreeing) this.#totals.progressOf(run).pending++;
      return true;
    }
    return false;
  }

  /** Tells its owners why the object must wait for something else, if it must. True if so. */
  holdIfBlocked({ desired, agreeing }: ResolvedObject, active: DesiredObject[]): boolean {
    // Access would otherwise come first, so a guardrail waits for nothing.
    const blocker = placeOf(desired, this.dependencies) < 0 ? undefined : this.dependencies.blockerOf(desired.step);
    if (active.length === 0) this.#holdBack(agreeing, `${desired.run.owner.id} has no namespace`, true);
    else if (blocker) {
      const isStuck = this.dependencies.isStuck(desired.step);
      for (const each of active) this.#tell(each, { state: 'waiting', message: blocker, isStuck });
    }
    return active.length === 0 || Boolean(blocker);
  }

  /** The end of an object that was admitted. One that was held has no result. */
  finish(resolved: ResolvedObject, active: DesiredObject[], result?: TaskResult): void {
    if (result) this.#note(resolved, active, result);
    for (const { run } of resolved.agreeing) this.#totals.progressOf(run).pending--;
  }

  #note(resolved: ResolvedObject, active: DesiredObject[], result: TaskResult): void {
    this.#totals.note(resolved, active, result);
    if (result.problem) this.#fail(resolved, active, result.problem);
    else if (result.paused) this.#notePause(active, result.paused, result.drift);
    else if (isNamespace(resolved.desired.manifest)) this.#noteNamespace(resolved, result);
    this.#noteReadiness(resolved, active, result);
  }

  /** A paused owner's later steps still have their turn, so that their drift is found. */
  #notePause(active: DesiredObject[], { message, isOwn }: Paused, drift?: Drift): void {
    for (const each of active) {
      this.#guardrails.lacks(each.run, each.manifest);
      if (!isOwn && drift?.kind !== 'changed') this.dependencies.holdBack(each.step, message, true);
      if (!each.step.incidental) this.#tell(each, { state: 'waiting', message });
    }
  }

  #noteNamespace({ desired, listed }: ResolvedObject, result: TaskResult): void {
    const { change, record, drift, flyte } = result;
    const { name } = desired.manifest.metadata;
    const wasOurs = listed?.mark && (record || change) && change?.note !== 'adopted';
    if (change?.action === 'created' || (writeIn(result) && drift?.kind === 'missing'))
      this.#namespaces.set(name, 'fresh');
    else if (flyte) this.#namespaces.set(name, 'flyte');
    else if (wasOurs && !this.#namespaces.has(name)) this.#namespaces.set(name, 'ours');
  }

  /** An object can be applied and still fall short: it has given up, is contested, or is not ready. */
  #noteReadiness({ desired: { manifest } }: ResolvedObject, active: DesiredObject[], result: TaskResult): void {
    const { record, drift, problem } = result;
    const failure = record?.failure && `${describe(manifest)} has failed: ${record.failure}`;
    const unready = record?.ready === false ? failure || `${describe(manifest)} is not ready` : undefined;
    const contest = drift?.handling === 'contested' && !writeIn(result) ? describeContest(drift) : undefined;
    if (unready) this.#holdBack(active, unready, false);
    if (problem) return;
    for (const each of active) {
      const { run, step } = each;
      if (contest) this.#guardrails.lacks(run, manifest);
      if (unready && failure) this.dependencies.giveUp(step);
      if (step.incidental) continue;
      const isAwaited = step.awaited || (this.#context.awaitReady && record?.awaited);
      const message = failure || contest || (isAwaited && unready);
      if (message) this.#tell(each, { state: failure ? 'failed' : 'waiting', message });
    }
  }

  #fail(
    { desired, listed, recorded }: ResolvedObject,
    active: DesiredObject[],
    problem: NonNullable<TaskResult['problem']>,
  ): void {
    const message = `${describe(desired.manifest)} (${desired.origin}): ${problem.message}`;
    // A namespace that is ours and merely failed to change can still be lived in.
    const isOurs =
      problem.state === 'failed' &&
      listed &&
      recorded?.uid === listed.uid &&
      listed.mark?.stack === this.#context.identity.stack;
    for (const each of active) {
      const halts = each.claim !== undefined && !isOurs;
      if (each.step.incidental) this.#incidents.set(each.step.profile, message);
      else this.#tell(each, { ...problem, message, halts });
      if (halts) this.#halted.add(each.run.owner.id);
    }
    this.#holdBack(active, `${describe(desired.manifest)} is not applied`, true);
  }

  #tell({ run, step, manifest }: DesiredObject, problem: Omit<Problem, 'owner'>): void {
    this.#totals.result.problems.push({ ...problem, owner: run.owner.id, step, object: manifest });
  }

  #holdBack(objects: DesiredObject[], reason: string, isLacking: boolean): void {
    for (const { run, step, manifest } of objects) {
      this.dependencies.holdBack(step, reason, isLacking);
      // An owner without its namespace has no say in what others do there.
      const hasSay = step.mode !== 'report' && (run.source.isPlatform || !this.#halted.has(run.owner.id));
      if (isLacking && hasSay) this.#guardrails.lacks(run, manifest);
    }
  }
}

function describeContest({ object, managers }: Drift): string {
  const rival = managers.join(' and ') || 'someone';
  return `${object} is contested: ${rival} keeps changing it, so repairs have slowed; stop that, or ignore the field`;
}
