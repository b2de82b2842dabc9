import type { LiveObject } from '../../kube/manifest.ts';
import type { Context } from '../context.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { DesiredObject } from '../desired/render.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { type Catalog, typesAmong } from '../live/catalog.ts';
import type { Snapshot } from '../live/snapshot.ts';
import type { Hold } from '../object/marks.ts';
import { compileReadiness, isReady } from '../object/readiness.ts';
import { type MakeRoom, type Problem, problemOf } from '../result.ts';
import { WaitingError } from '../source.ts';
import type { Writer } from '../write.ts';
import type { Applied } from './applied.ts';
import { secrecyOf } from './carry-out.ts';
import { decide, type Facts } from './decide.ts';
import { placeOf } from './order.ts';
import { prefetch } from './prefetch.ts';
import { Progress } from './progress.ts';
import { inRounds } from './rounds.ts';
import { runTask, type TaskResult } from './task.ts';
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

const UNANSWERED: TaskResult = {
  problem: { state: 'waiting', message: 'the server has not yet answered; an admission webhook may be hanging' },
};
const BEHIND: TaskResult = {
  problem: { state: 'waiting', message: 'the server has yet to answer about an object that comes before it' },
};

/** Gives each object that may need a request its turn. */
export function apply(
  context: Context & ApplyOptions,
  writer: Writer,
  input: ApplyInput,
  objects: ResolvedObject[],
  earlier: Problem[],
): Promise<Applied> {
  return new Application(context, writer, input, earlier).run(objects);
}

class Application {
  readonly #context: Context & ApplyOptions;
  readonly #writer: Writer;
  readonly #input: ApplyInput;
  readonly #facts: Facts;
  readonly #progress: Progress;
  #done = 0;
  #total = 0;

  constructor(context: Context & ApplyOptions, writer: Writer, input: ApplyInput, earlier: Problem[]) {
    this.#context = context;
    this.#writer = writer;
    this.#input = input;
    this.#facts = {
      ...context,
      hold: input.hold,
      rendered: new Set(input.runs.flatMap(({ owner, rendering }) => (rendering ? owner.id : []))),
      owners: context.partial ? undefined : new Set(input.runs.map(({ owner }) => owner.id)),
      comparesFirst: writer.explains,
    };
    this.#progress = new Progress(context, input, this.#facts, earlier);
  }

  async run(objects: ResolvedObject[]): Promise<Applied> {
    const context = this.#context;
    const { verify } = context;
    if (verify === 'all') this.#facts.suspects = { has: () => true };
    const untouched = objects.filter(
      (resolved) => this.#progress.activeIn(resolved).length > 0 && decide(resolved, {}, this.#facts).do === 'nothing',
    );
    if (typeof verify === 'object')
      this.#facts.suspects = await suspectsAmong(context, this.#input.catalog, this.#input.runs, untouched, verify);
    const trusted = new Set(
      untouched.filter(({ desired }) => verify === 'all' || !this.#facts.suspects?.has(desired.key)),
    );
    const due = objects.filter((resolved) => this.#progress.admit(resolved, trusted.has(resolved)));
    const written = due.flatMap(({ desired }) => (desired.step.mode === 'report' ? [] : desired.manifest));
    await this.#writer.store(() => context.ledger.addKinds(typesAmong(written)));

    this.#total = due.length;
    await inRounds(context, due, {
      placeOf: ({ desired }) => placeOf(desired, this.#progress.dependencies),
      prefetch: (batch) => {
        const unread = batch.filter((resolved) => resolved.listed && decide(resolved, {}, this.#facts).do === 'read');
        return prefetch(context, this.#input.snapshot, unread);
      },
      perform: (resolved, object) => this.#perform(resolved, object),
      postpone: (resolved) => this.#finish(resolved, this.#progress.activeIn(resolved), BEHIND),
    });
    return this.#progress.result;
  }

  async #perform(resolved: ResolvedObject, object?: LiveObject): Promise<{ late?: Promise<void> } | undefined> {
    const { client, stragglers, abort } = this.#context;
    const { desired, agreeing, recorded } = resolved;
    const active = this.#progress.activeIn(resolved);
    const finish = (result?: TaskResult): undefined => void this.#finish(resolved, active, result);
    if (this.#progress.holdIfBlocked(resolved, active)) return finish();
    if (desired.run.source.isPlatform || agreeing.length > 1)
      return finish(await this.#runTask(resolved, active, object));
    const task = async (earlier?: TaskResult): Promise<TaskResult> => {
      if (!earlier?.record) return this.#runTask(resolved, active, object);
      // No pass has recorded that answer. With it, a read is enough, and no webhook is asked again.
      const result = await this.#runTask({ ...resolved, recorded: earlier.record }, active);
      return result.change ? result : { ...result, change: earlier.change, drift: earlier.drift };
    };
    const answer = await stragglers.race(client, [desired.key, `${desired.digest} ${recorded?.content}`], task);
    if (!answer.late) return finish(answer.result);
    if (!stragglers.outlivesPass) return { late: answer.late.then(finish, abort) };
    finish(UNANSWERED);
    return {};
  }

  #finish(resolved: ResolvedObject, active: DesiredObject[], result?: TaskResult): void {
    this.#progress.finish(resolved, active, result);
    this.#context.onProgress?.(++this.#done, this.#total);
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
        { object, ...this.#progress.knownOf(resolved, active) },
      );
    } catch (error) {
      if (writer.excuses(manifest, error)) return { change: { action: resolved.listed ? 'updated' : 'created' } };
      return { problem: problemOf(error, undefined, secrecyOf({ context, resolved }).message(error)) };
    }
  }
}
