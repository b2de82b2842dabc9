import { hasStatus } from '../../kube/errors.ts';
import { describe, isDefinition, isNamespace, type Manifest, refOf } from '../../kube/manifest.ts';
import type { Pass } from '../context.ts';
import { converge } from '../converge.ts';
import type { Wish } from '../desired/objects.ts';
import type { Target } from '../desired/resolve.ts';
import { describeContest } from '../drift.ts';
import type { Converged } from '../job.ts';
import { typesAmong } from '../live/catalog.ts';
import { rankOf } from '../object/kinds.ts';
import { compileReadiness, isReady } from '../object/readiness.ts';
import { WaitingError } from '../source.ts';
import { type Need, prefetch, triage } from '../triage.ts';
import { forEach, isActive, type Problem, problemOf, type Work } from '../work.ts';
import { Gates } from './dependencies.ts';

interface Task {
  target: Target;
  need: Need;
}

/** More than there are ranks. */
const STAGES_PER_DEPTH = 10;

/** Converges a pass's targets in order: namespaces first, then step by step and, within a step, kind by kind. */
export class Stages {
  #unchanged = 0;
  readonly #pass: Pass;
  readonly #gates: Gates;
  readonly #freshNamespaces = new Set<string | undefined>();
  readonly #flyteNamespaces = new Set<string | undefined>();

  constructor(pass: Pass, works: Work[]) {
    this.#pass = pass;
    this.#gates = new Gates(works);
  }

  /** Returns how many were right already. */
  async run(targets: Target[]): Promise<number> {
    const pass = this.#pass;
    const tasks = targets.flatMap((target) => this.#admit(target));
    const written = tasks.map(({ target }) => target.wish).filter(({ step }) => step.mode !== 'report');
    if (!pass.dryRun) await pass.ledger.addKinds(typesAmong(written.map(({ manifest }) => manifest)));

    let done = 0;
    const stages = Map.groupBy(tasks, ({ target }) => this.#stageOf(target.wish));
    for (const [, stage] of [...stages].sort(([a], [b]) => a - b)) {
      await prefetch(
        pass,
        stage.filter(({ need }) => need === 'inspect').map(({ target }) => target),
      );
      await forEach(pass, stage, async (task) => {
        await this.#perform(task);
        pass.onProgress?.(++done, tasks.length);
      });
    }
    return this.#unchanged;
  }

  /** Settles at once a target that needs no request. */
  #admit(target: Target): Task[] {
    const { wish, wishes, recorded, sighting } = target;
    if (sighting?.mark?.flyte && isNamespace(sighting)) this.#flyteNamespaces.add(sighting.metadata.name);
    const need = triage(this.#pass, target);
    const active = wishes.filter(({ work }) => isActive(work));
    if (active.length === 0) {
      const isCurrent = recorded?.ready && (recorded.wanted === wish.digest || wish.step.mode === 'once');
      if (!isCurrent) this.#holdBack(wishes, `${describe(wish.manifest)} is not ready`);
    } else if (need === 'nothing') {
      this.#settle(target, active, { record: recorded });
    } else {
      for (const { work } of active) work.pending++;
      return [{ target, need }];
    }
    return [];
  }

  #stageOf({ manifest, step }: Wish): number {
    return isNamespace(manifest) ? -1 : this.#gates.depthOf(step) * STAGES_PER_DEPTH + rankOf(manifest);
  }

  async #perform({ target, need }: Task): Promise<void> {
    const { wish, wishes } = target;
    const active = wishes.filter(({ work }) => isActive(work));
    const blocker = isNamespace(wish.manifest) ? undefined : this.#gates.blockerOf(wish.step);
    if (active.length === 0) {
      this.#holdBack(wishes, `${wish.work.owner.id} has no namespace`);
    } else if (blocker) {
      for (const { work, step } of active)
        work.problems.push({ state: 'waiting', message: blocker, step, object: wish.manifest });
    } else {
      await this.#converge(target, need).then(
        (converged) => this.#settle(target, active, converged),
        (error) => this.#fail(target, active, problemOf(error, `${describe(wish.manifest)} (${wish.origin})`)),
      );
    }
    target.live = undefined;
    for (const { work } of wishes) work.pending--;
  }

  async #converge(target: Target, need: Need): Promise<Converged> {
    const pass = this.#pass;
    const { manifest, readiness, step } = target.wish;
    const { namespace } = manifest.metadata;
    const planned: Converged = { change: { action: target.sighting ? 'updated' : 'created' } };
    if (pass.dryRun && pass.catalog.isJustDefined(manifest) && !(await pass.client.discovery.find(manifest)))
      return planned;
    const resource = await pass.catalog.resourceOf(manifest);
    if (resource.namespaced && namespace === undefined) throw new Error('it needs a namespace; set metadata.namespace');
    if (!resource.namespaced && namespace) throw new WaitingError('its kind has only just appeared');
    const job = {
      ...target,
      pass,
      resource,
      isReady: readiness ? await compileReadiness(readiness, `profile ${step.profile}`) : isReady,
      inFreshNamespace: this.#freshNamespaces.has(namespace),
      inFlyteNamespace: this.#flyteNamespaces.has(namespace),
    };
    return converge(job, need).catch((error) => {
      if (!pass.dryRun || !isForWantOfPlanned(pass, manifest, error)) throw error;
      return planned;
    });
  }

  #settle({ wish, recorded }: Target, wishes: Wish[], { change, record, drift, flyte }: Converged): void {
    const { manifest } = wish;
    const isWritten = change !== undefined && change.action !== 'drifted';
    if (change) this.#pass.changes.push({ ...change, object: refOf(manifest), owner: wish.work.owner.id });
    else if (record || !wish.implicit) this.#unchanged++;
    if (isWritten && isDefinition(manifest)) this.#pass.catalog.define(manifest);
    if (isNamespace(manifest)) {
      const isFresh = change?.action === 'created' || (isWritten && drift?.kind === 'missing');
      if (isFresh) this.#freshNamespaces.add(manifest.metadata.name);
      if (flyte) this.#flyteNamespaces.add(manifest.metadata.name);
    }
    const unready = record?.ready === false ? `${describe(manifest)} is not ready` : undefined;
    const contest = drift?.handling === 'contested' && !isWritten ? describeContest(drift) : undefined;
    if (unready) this.#holdBack(wishes, unready);
    if (drift) wishes[0]?.work.drifts.push({ ...drift, feature: wish.step.feature, repaired: isWritten });
    for (const { work, step, key } of wishes) {
      const entry = record ?? (step.mode === 'report' && drift?.kind === 'changed' ? recorded : undefined);
      if (entry) work.applied.set(key, entry.profile === step.profile ? entry : { ...entry, profile: step.profile });
      if (isWritten && !step.incidental) work.changed.push(`${change.action} ${describe(manifest)}`);
      const message = contest ?? (step.awaited || (this.#pass.awaitReady && record?.awaited) ? unready : undefined);
      if (message && !step.incidental) work.problems.push({ state: 'waiting', message, step, object: manifest });
    }
  }

  #fail({ wish, sighting, recorded }: Target, wishes: Wish[], problem: Problem): void {
    const message = this.#pass.redactor.mask(problem.message, wish.manifest);
    this.#holdBack(wishes, `${describe(wish.manifest)} is not applied`);
    // A namespace that is ours and merely failed to change can still be lived in.
    const isOurs = problem.state === 'failed' && sighting !== undefined && recorded?.uid === sighting.uid;
    for (const { work, step, claim } of wishes) {
      if (step.incidental) this.#pass.problems.set(step.profile, message);
      else work.problems.push({ ...problem, message, step, object: wish.manifest });
      if (claim && !(isOurs && sighting.mark?.stack === this.#pass.identity.stack)) work.halted = true;
    }
  }

  #holdBack(wishes: Wish[], reason: string): void {
    for (const { step } of wishes) this.#gates.holdBack(step, reason);
  }
}

/** Whether a dry run was refused only because the plan's earlier changes, to a CRD or a new object, are not made. */
function isForWantOfPlanned({ catalog, changes }: Pass, manifest: Manifest, error: unknown): boolean {
  if (hasStatus(error, 422, 500)) return catalog.isJustDefined(manifest);
  if (!hasStatus(error, 403, 404)) return false;
  const isNamed = (name: string): boolean =>
    error.message.includes(`"${name}" not found`) || error.message.includes(`name ${name} was found`);
  return changes.some(({ action, object }) => action === 'created' && isNamed(object.metadata.name));
}
