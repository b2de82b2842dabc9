import type { Resource } from '../../kube/discovery.ts';
import { hasStatus, isNamespaceGoing, isStale, KubeError, unanswered } from '../../kube/errors.ts';
import { describe, type LiveObject } from '../../kube/manifest.ts';
import type { AppliedObject, Drift } from '../../state/summary.ts';
import type { Context, Paused } from '../context.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { freshCopy } from '../fresh-copy.ts';
import { hasDefaults } from '../object/kinds.ts';
import { type Mark, markOf } from '../object/marks.ts';
import { obstacleIn } from '../object/obstacles.ts';
import type { ReadyCheck } from '../object/readiness.ts';
import type { Secrecy } from '../object/secrecy.ts';
import { type Change, type MakeRoom, type Problem, problemOf } from '../result.ts';
import { WaitingError } from '../source.ts';
import type { Writer } from '../write.ts';
import { carryOut, secrecyOf } from './carry-out.ts';
import { type Comparison, compare, immutablePartOf } from './compare.ts';
import { type Action, BEING_DELETED, decide, type Facts, type Live, mustVerify } from './decide.ts';
import { leftoversIn } from './leftovers.ts';

/** All that it takes to bring one object to what is wanted. */
export interface ApplyTask {
  context: Context;
  writer: Writer;
  facts: Facts;
  resolved: ResolvedObject;
  resource: Resource;
  isReady: ReadyCheck;
  /** Count an object that has changed as awaited, until it is ready. */
  awaitReady?: boolean;
  makeRoom?: MakeRoom;
}

/** Fit to show: secrets are masked. */
export interface TaskResult {
  change?: Pick<Change, 'action' | 'fields' | 'note'>;
  /** The object as the ledger should now have it. None if it is not ours, or if what is on record still stands. */
  record?: AppliedObject;
  drift?: Drift;
  /** Why it is not as wanted. The message does not name the object. */
  problem?: Pick<Problem, 'state' | 'message' | 'cause'>;
  /** If a pause has kept it from being written. */
  paused?: Paused;
  /** Whether it is a namespace that came from Flyte's controller. */
  flyte?: boolean;
  /** The deletion that made room for it. */
  room?: Change;
  /** For an object that would be written in a plan, and so has no record. */
  foreseen?: Pick<AppliedObject, 'warnings' | 'stillUses'>;
}

const OVERTAKEN = 'its project has changed since this pass began';
const ATTEMPTS = 4;

/** Follows `decide` from one action to the next. Whenever the object turns out not to be as we thought, reads it again. */
export async function runTask(task: ApplyTask, known: Live): Promise<TaskResult> {
  const { context, resolved, resource, writer } = task;
  const { manifest } = resolved.desired;
  let live = known;
  let earlier: TaskResult = {};
  const read = async (): Promise<Live> => ({
    ...known,
    object: (await context.client.get(resource, manifest)) ?? null,
  });
  const ending = (result: TaskResult): TaskResult => {
    const waiting = live.object?.metadata.deletionTimestamp
      ? ({ state: 'waiting', message: BEING_DELETED } as const)
      : undefined;
    return {
      ...result,
      change: result.change ?? earlier.change,
      room: earlier.room,
      problem: result.problem ?? waiting,
    };
  };
  for (let attempt = 1, isOutdated = false; ; ) {
    let action: Action | undefined;
    try {
      if (isOutdated) live = await read();
      isOutdated = false;
      action = decide(resolved, live, task.facts);
      if (await isOvertaken(task, action)) return ending({ problem: { state: 'waiting', message: OVERTAKEN } });
      const paused = await leftByPause(task, action, live);
      if (paused) return ending(paused);
      if (action.do === 'read') live = await read();
      else if (action.do === 'compare')
        live = { ...live, comparison: live.object ? await compareTo(task, live.object, action.mark) : undefined };
      else {
        const { written, ...result } = await carryOut(task, action, live);
        const isPlain = action.do === 'update' && !live.comparison && written && hasDefaults(written);
        if (!isPlain || (await leftoversIn(context.client, resource, manifest, written, markOf(written))).length === 0)
          return ending(result);
        [earlier, live] = [result, { ...known, object: written, wasRefused: true }];
      }
    } catch (error) {
      // A POST is validated and admitted before its name is found to be taken.
      const mayExist = action?.do === 'create' && live.object === undefined && hasStatus(error, 400, 403, 422, 500);
      const found = mayExist ? await read().catch(unanswered) : undefined;
      if (found?.object) {
        live = found;
        continue;
      }
      isOutdated = isStale(error);
      if (!isOutdated && immutablePartOf(error) && live.object && !live.comparison && !live.wasRefused)
        live = { ...live, wasRefused: true };
      else if (isOutdated && attempt++ < ATTEMPTS) continue;
      else if (writer.excuses(manifest, error))
        return ending({ change: { action: resolved.listed ? 'updated' : 'created' } });
      else if (earlier.room)
        return ending({
          problem: { state: 'waiting', message: `it comes once ${describe(earlier.room.object)} has gone` },
        });
      else {
        const isWrite =
          action?.do === 'create' || (resolved.desired.step.mode === 'enforce' && obstacleIn(error) === 'allocation');
        const mark = isWrite && action && 'mark' in action ? action.mark : undefined;
        earlier = {
          ...earlier,
          room: mark && (await roomFor(task, mark, error).catch(unanswered)),
        };
        if (!earlier.room) return ending({ problem: problemIn(error, secrecyOf(task, live.object)) });
      }
    }
  }
}

/** What looks like drift may be the fast path's work on a newer version of the project, and must not be undone. */
async function isOvertaken({ context, resolved }: ApplyTask, action: Action): Promise<boolean> {
  const { owner } = resolved.desired.run;
  if (!('repair' in action && action.repair) || owner.version === undefined) return false;
  return (await context.isNewest?.(owner)) === false;
}

/** What comes in place of a write while a pause is on: a repair becomes a report. */
async function leftByPause(task: ApplyTask, action: Action, live: Live): Promise<TaskResult | undefined> {
  const { context, resolved, facts } = task;
  const due = live.withheld ? decide(resolved, { ...live, withheld: undefined }, facts) : action;
  if (due.do !== 'create' && due.do !== 'update' && due.do !== 'recreate' && due.do !== 'mark') return undefined;
  const owners = resolved.agreeing.map(({ run }) => run.owner.id);
  const paused = await context.pauseOn?.(resolved.desired.manifest, owners);
  if (!paused || !due.repair) return paused && { paused };
  const drift = { ...due.repair.drift, handling: 'reported' } as const;
  return { ...(await carryOut(task, { do: 'leave', reason: 'it is paused', drift }, live)), paused };
}

function compareTo(task: ApplyTask, live: LiveObject, mark?: Mark): Promise<Comparison> {
  const { context, resolved, resource, facts } = task;
  const secrecy = secrecyOf(task, live);
  return compare(
    context,
    resolved,
    { resource, live, mark },
    { showField: (field) => secrecy.field(field), isVerified: mustVerify(resolved, facts) },
  );
}

/** The server allocates before it validates, so first make sure that the new object has no other fault. */
async function roomFor(
  { context, resolved, resource, makeRoom }: ApplyTask,
  mark: Mark,
  error: unknown,
): Promise<Change | undefined> {
  const { manifest, run } = resolved.desired;
  if (!(error instanceof KubeError)) return undefined;
  if (obstacleIn(error) === 'allocation') await freshCopy(context.client, { resource, body: manifest, mark });
  return makeRoom?.(run.owner.id, resource, manifest, error);
}

function problemIn(error: unknown, secrecy: Secrecy): TaskResult['problem'] {
  const cause = isNamespaceGoing(error) ? new WaitingError('its namespace is being deleted', { cause: error }) : error;
  return problemOf(cause, undefined, secrecy.message(cause));
}
