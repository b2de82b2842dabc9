import { once } from '../../base/memo.ts';
import { describe, isNamespace, type LiveObject, namespaceOf, type ObjectRef, refOf } from '../../kube/manifest.ts';
import type { Drift } from '../../state/summary.ts';
import { type Context, inParallel } from '../context.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { DesiredObject } from '../desired/render.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { type Catalog, typesAmong } from '../live/catalog.ts';
import type { Snapshot } from '../live/snapshot.ts';
import { isGuardrail, rankOf } from '../object/kinds.ts';
import type { Hold } from '../object/marks.ts';
import { compileReadiness, isReady } from '../object/readiness.ts';
import { type Change, haltedBy, type MakeRoom, type OwnerProgress, type Problem, problemOf } from '../result.ts';
import { WaitingError } from '../source.ts';
import type { Writer } from '../write.ts';
import { decide, type Facts, type Live } from './decide.ts';
import { Dependencies } from './dependencies.ts';
import { Guardrails } from './guardrails.ts';
import { prefetch } from './prefetch.ts';
import { runTask, secrecyOf, type TaskResult } from './task.ts';
import { suspectsAmong } from './verify.ts';

export interface ApplyOptions {
  adoptNamespaces: string[];
  /** Count an owner as waiting until the objects that have changed are ready. */
  awaitReady?: boolean;
  onProgress?(done: number, total: number): void;
}

export interface ApplyInput {
  runs: OwnerRun[];
  snapshot: Snapshot;
  catalog: Catalog;
  hold: Hold;
  makeRoom?: MakeRoom;
}

export interface Applied {
  changes: Change[];
  problems: Problem[];
  clusterProblems: string[];
  unchanged: number;
  progress: Map<string, OwnerProgress>;
  /** By namespace, what the old Pods of its workloads may still use. */
  stillUsed: Map<string | undefined, string[]>;
  warned: (ObjectRef & { warnings: string[] })[];
}

/** More than there are ranks. */
const RANKS_PER_DEPTH = 10;
const UNANSWERED = 'the server has not yet answered; an admission webhook may be hanging';

/** Applies the objects in order: namespaces, their guardrails, then step by step and, within a step, kind by kind. */
export function apply(
  context: Context & ApplyOptions,
  writer: Writer,
  input: ApplyInput,
  objects: ResolvedObject[],
  earlier: Problem[],
): Promise<Applied> {
  return new Application(context, writer, input, earlier).run(objects);
}

/** Remembers what has become of each object, as far as those after it need to know. */
class Application {
  readonly #context: Context & ApplyOptions;
  readonly #writer: Writer;
  readonly #input: ApplyInput;
  readonly #facts: Facts;
  readonly #halted: Set<string>;
  readonly #dependencies: Dependencies;
  readonly #guardrails = new Guardrails();
  readonly #namespaces = new Map<string | undefined, Live['namespace']>();
  /** By profile: one example is enough. */
  readonly #incidents = new Map<string, string>();
  readonly #result: Applied = {
    changes: [],
    problems: [],
    clusterProblems: [],
    unchanged: 0,
    progress: new Map(),
    stillUsed: new Map(),
    warned: [],
  };
  #done = 0;
  #total = 0;

  constructor(context: Context & ApplyOptions, writer: Writer, input: ApplyInput, earlier: Problem[]) {
    this.#context = context;
    this.#writer = writer;
    this.#input = input;
    const runs = new Map(input.runs.flatMap((run) => (run.rendering ? [[run.owner.id, run] as const] : [])));
    this.#facts = { ...context, hold: input.hold, rendered: new Set(runs.keys()), comparesFirst: writer.explains };
    this.#halted = haltedBy(earlier);
    this.#dependencies = new Dependencies(input.runs, earlier);
    for (const { owner, object } of earlier) {
      const run = runs.get(owner);
      if (run && object) this.#guardrails.lacks(run, object);
    }
  }

  async run(objects: ResolvedObject[]): Promise<Applied> {
    const context = this.#context;
    const { verify } = context;
    if (verify === 'all') this.#facts.suspects = { has: () => true };
    const untouched = objects.filter(
      (resolved) => this.#activeIn(resolved).length > 0 && decide(resolved, {}, this.#facts).do === 'nothing',
    );
    if (typeof verify === 'object')
      this.#facts.suspects = await suspectsAmong(context, this.#input.catalog, untouched, verify);
    const trusted = new Set(
      untouched.filter(({ desired }) => verify === 'all' || !this.#facts.suspects?.has(desired.key)),
    );
    let due = objects.filter((resolved) => this.#admit(resolved, trusted.has(resolved)));
    const written = due.flatMap(({ desired }) => (desired.step.mode === 'report' ? [] : desired.manifest));
    await this.#writer.store(() => context.ledger.addKinds(typesAmong(written)));

    this.#total = due.length;
    while (due.length > 0) due = await this.#round(due);
    return { ...this.#result, clusterProblems: [...this.#incidents.values()] };
  }

  /** Returns the objects that had to wait for a straggler: its owner's later ones, and those in the namespace that it guards. */
  async #round(due: ResolvedObject[]): Promise<ResolvedObject[]> {
    const stalled = new Set<OwnerRun | string | undefined>();
    const isStalled = ({ desired, agreeing }: ResolvedObject): boolean =>
      stalled.size > 0 &&
      (stalled.has(desired.manifest.metadata.namespace ?? '') || agreeing.every(({ run }) => stalled.has(run)));
    const deferred: ResolvedObject[] = [];
    const late: Promise<void>[] = [];
    for (const [place, all] of [...Map.groupBy(due, ({ desired }) => this.#placeOf(desired))].sort(
      ([a], [b]) => a - b,
    )) {
      const { behind = [], batch = [] } = Object.groupBy(all, (each) => (isStalled(each) ? 'behind' : 'batch'));
      const stall = ({ desired }: ResolvedObject): void => {
        stalled.add(desired.run);
        if (place < 0) stalled.add(namespaceOf(desired.manifest));
      };
      for (const resolved of behind) {
        stall(resolved);
        deferred.push(resolved);
      }
      const unread = batch.filter((resolved) => resolved.listed && decide(resolved, {}, this.#facts).do === 'read');
      const fetched = await prefetch(this.#context, this.#input.snapshot, unread);
      await inParallel(this.#context, batch, async (resolved) => {
        const straggler = await this.#perform(resolved, fetched.get(resolved.desired.key));
        fetched.delete(resolved.desired.key);
        if (!straggler) return;
        stall(resolved);
        late.push(straggler.late);
      });
    }
    await Promise.all(late);
    return deferred;
  }

  /** Deals at once with an object that needs no request. True for the others. */
  #admit(resolved: ResolvedObject, isTrusted: boolean): boolean {
    const { desired, agreeing, recorded, listed } = resolved;
    if (listed?.mark?.flyte && isNamespace(listed)) this.#namespaces.set(listed.metadata.name, 'flyte');
    const active = this.#activeIn(resolved);
    if (active.length === 0) {
      const isCurrent = recorded?.ready && (recorded.wanted === desired.digest || desired.step.mode === 'once');
      if (!isCurrent) this.#holdBack(agreeing, `${describe(desired.manifest)} is not ready`, true);
    } else if (isTrusted) {
      this.#note(resolved, active, { record: recorded });
    } else {
      for (const { run } of agreeing) this.#progressOf(run).pending++;
      return true;
    }
    return false;
  }

  #placeOf({ manifest, step }: DesiredObject): number {
    if (isNamespace(manifest)) return -2;
    if (step.incidental) return Number.MAX_SAFE_INTEGER;
    return isGuardrail(manifest) ? -1 : this.#dependencies.depthOf(step) * RANKS_PER_DEPTH + rankOf(manifest);
  }

  /** False, and its owners are told why, if it must wait for something else. */
  #mayGoAhead({ desired, agreeing }: ResolvedObject, active: DesiredObject[]): boolean {
    // Access would otherwise come first, so a guardrail waits for nothing.
    const blocker = this.#placeOf(desired) < 0 ? undefined : this.#dependencies.blockerOf(desired.step);
    if (active.length === 0) this.#holdBack(agreeing, `${desired.run.owner.id} has no namespace`, true);
    else if (blocker) for (const each of active) this.#tell(each, { state: 'waiting', message: blocker });
    return active.length > 0 && !blocker;
  }

  /** Returns early, with what is still to come, if the server is slow about one tenant's object. */
  async #perform(resolved: ResolvedObject, object?: LiveObject): Promise<{ late: Promise<void> } | undefined> {
    const { client, stragglers, onProgress } = this.#context;
    const { desired, agreeing } = resolved;
    const active = this.#activeIn(resolved);
    const finish = (result?: TaskResult): undefined => {
      if (result) this.#note(resolved, active, result);
      for (const { run } of agreeing) this.#progressOf(run).pending--;
      onProgress?.(++this.#done, this.#total);
    };
    if (!this.#mayGoAhead(resolved, active)) return finish();
    const task = (): Promise<TaskResult> => this.#runTask(resolved, active, object);
    if (desired.run.source.isPlatform || agreeing.length > 1) return finish(await task());
    const answer = await stragglers.race(client, [desired.key, desired.digest], task);
    if (!answer.late) return finish(answer.result);
    if (stragglers.outlivesPass) return finish({ problem: { state: 'waiting', message: UNANSWERED } });
    return { late: answer.late.then(finish, this.#context.abort) };
  }

  async #runTask(resolved: ResolvedObject, active: DesiredObject[], object?: LiveObject): Promise<TaskResult> {
    const [context, writer] = [this.#context, this.#writer];
    const { manifest, readiness, step } = resolved.desired;
    const { namespace } = manifest.metadata;
    try {
      const resource = await this.#input.catalog.resourceOf(manifest);
      if (resource.namespaced && namespace === undefined)
        throw new Error('it needs a namespace; set metadata.namespace');
      if (!resource.namespaced && namespace) throw new WaitingError('its kind has only just appeared');
      const check = readiness
        ? await compileReadiness(readiness, `profile ${step.profile}`, resolved.desired.sensitive)
        : isReady;
      const reasons = active.map((each) => this.#guardrails.withholds(each));
      const live = {
        object,
        namespace: this.#namespaces.get(namespace),
        withheld: reasons.every(Boolean) ? reasons[0] : undefined,
      };
      return await runTask(
        {
          context,
          writer,
          facts: this.#facts,
          resolved,
          resource,
          isReady: check,
          awaitReady: context.awaitReady,
          makeRoom: this.#input.makeRoom,
        },
        live,
      );
    } catch (error) {
      if (writer.excuses(manifest, error)) return { change: { action: resolved.listed ? 'updated' : 'created' } };
      return { problem: problemOf(error, undefined, secrecyOf({ context, resolved }).message(error)) };
    }
  }

  #note(
    resolved: ResolvedObject,
    active: DesiredObject[],
    { change, record, drift, problem, flyte, room, foreseen }: TaskResult,
  ): void {
    const { desired, recorded } = resolved;
    const { manifest } = desired;
    const isWritten = change !== undefined && change.action !== 'drifted';
    if (change) this.#result.changes.push({ ...change, object: refOf(manifest), owner: desired.run.owner.id });
    else if (!problem && (record || !desired.implicit)) this.#result.unchanged++;
    if (room) this.#result.changes.push(room);
    const { warnings, stillUses } = record ?? foreseen ?? recorded ?? {};
    if (warnings?.length) this.#result.warned.push({ ...refOf(manifest), warnings });
    if (stillUses) once(this.#result.stillUsed, manifest.metadata.namespace, () => []).push(...stillUses);
    // Until it is mended, each pass must look at it again.
    const doubted =
      !record && recorded && this.#facts.suspects?.has(desired.key) && (problem || drift)
        ? { ...recorded, resourceVersion: '', content: '' }
        : undefined;
    if (problem) this.#fail(resolved, active, problem);
    else if (isNamespace(manifest)) {
      const isFresh = change?.action === 'created' || (isWritten && drift?.kind === 'missing');
      const { name } = manifest.metadata;
      if (isFresh || flyte) this.#namespaces.set(name, isFresh ? 'fresh' : 'flyte');
      else if (resolved.listed?.mark && (record || change) && change?.note !== 'adopted' && !this.#namespaces.has(name))
        this.#namespaces.set(name, 'ours');
    }
    const unready = record?.ready === false ? `${describe(manifest)} is not ready` : undefined;
    const contest = drift?.handling === 'contested' && !isWritten ? describeContest(drift) : undefined;
    if (unready) this.#holdBack(active, unready, false);
    if (drift && active[0])
      this.#progressOf(active[0].run).drifts.push({ ...drift, feature: desired.step.feature, repaired: isWritten });
    for (const each of active) {
      const { run, step, key } = each;
      const { records, changed } = this.#progressOf(run);
      const entry = record ?? doubted ?? (step.mode === 'report' && drift?.kind === 'changed' ? recorded : undefined);
      if (entry) records.set(key, entry.profile === step.profile ? entry : { ...entry, profile: step.profile });
      if (isWritten && !step.incidental) changed.push(`${change.action} ${describe(manifest)}`);
      if (problem) continue;
      if (contest) this.#guardrails.lacks(run, manifest);
      const message = contest ?? (step.awaited || (this.#context.awaitReady && record?.awaited) ? unready : undefined);
      if (step.incidental) continue;
      if (record?.failure)
        this.#tell(each, { state: 'failed', message: `${describe(manifest)} has failed: ${record.failure}` });
      else if (message) this.#tell(each, { state: 'waiting', message });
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
    this.#result.problems.push({ ...problem, owner: run.owner.id, step, object: manifest });
  }

  #holdBack(objects: DesiredObject[], reason: string, isLacking: boolean): void {
    for (const { run, step, manifest } of objects) {
      this.#dependencies.holdBack(step, reason);
      // An owner without its namespace has no say in what others do there.
      const hasSay = step.mode !== 'report' && (run.source.isPlatform || !this.#halted.has(run.owner.id));
      if (isLacking && hasSay) this.#guardrails.lacks(run, manifest);
    }
  }

  #activeIn({ agreeing }: ResolvedObject): DesiredObject[] {
    return agreeing.filter(({ run }) => !run.skipped && !this.#halted.has(run.owner.id));
  }

  #progressOf({ owner }: OwnerRun): OwnerProgress {
    return once(this.#result.progress, owner.id, () => ({ records: new Map(), drifts: [], changed: [], pending: 0 }));
  }
}

function describeContest({ object, managers }: Drift): string {
  const rival = managers.join(' and ') || 'someone';
  return `${object} is contested: ${rival} keeps changing it, so repairs have slowed; stop that, or ignore the field`;
}
