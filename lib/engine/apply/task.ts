import type { Resource } from '../../kube/discovery.ts';
import { hasStatus, isImmutable, isStale } from '../../kube/errors.ts';
import { isNamespace, type LiveObject, refOf } from '../../kube/manifest.ts';
import type { AppliedObject, Drift } from '../../state/summary.ts';
import type { Context } from '../context.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { dataOwnedBy } from '../live/dependents.ts';
import { fingerprintOf } from '../object/content.ts';
import { isDefaultAccount } from '../object/kinds.ts';
import { additionsTo } from '../object/managed-fields.ts';
import { fieldManagerOf, type Mark, markOf, withMark } from '../object/marks.ts';
import { hasReadinessRule, type ReadyCheck } from '../object/readiness.ts';
import { Secrecy } from '../object/secrecy.ts';
import { type Change, type Problem, problemOf } from '../result.ts';
import { WaitingError } from '../source.ts';
import type { Writer } from '../write.ts';
import { bodyOf, bodyOver, compare, manifestOver } from './compare.ts';
import { type Action, decide, type Facts, type Live, type Write } from './decide.ts';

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
}

/** Fit to show: secrets are masked. */
export interface TaskResult {
  change?: Pick<Change, 'action' | 'fields' | 'note'>;
  /** The object as the ledger should now have it. None if it is not ours, or if what is on record still stands. */
  record?: AppliedObject;
  drift?: Drift;
  /** Why it is not as wanted. The message does not name the object. */
  problem?: Pick<Problem, 'state' | 'message' | 'cause'>;
  /** Whether it is a namespace that came from Flyte's controller. */
  flyte?: boolean;
}

const ATTEMPTS = 4;
const MOST_FIELDS_RECORDED = 10;

/**
 * No object has this version, and the server checks a version only against an object that exists. So an apply that
 * names it creates the object or fails with a conflict: one request, and it can overwrite nothing.
 */
const MUST_NOT_EXIST = { resourceVersion: '1' };

/** Carries out what `decide` says. Whenever the object turns out not to be as we thought, reads it again. */
export async function runTask(task: ApplyTask, known: Live): Promise<TaskResult> {
  const { context, resolved, resource, writer } = task;
  const { manifest } = resolved.desired;
  let live = known;
  const read = async (): Promise<Live> => ({
    ...known,
    object: (await context.client.get(resource, manifest)) ?? null,
  });
  for (let attempt = 1, isOutdated = false; ; ) {
    try {
      if (isOutdated) live = await read();
      isOutdated = false;
      const action = decide(resolved, live, task.facts);
      if (action.do === 'read') live = await read();
      else if (action.do !== 'compare') return await carryOut(task, action, live);
      else if (live.object) {
        const request = { resource, live: live.object, mark: action.mark };
        const secrecy = secrecyOf(task, live.object);
        live = { ...live, comparison: await compare(context, resolved, request, (field) => secrecy.field(field)) };
      }
    } catch (error) {
      // What makes a change invalid may be in the live object, which an unread update has not seen.
      const wasUnread = live.object === undefined && resolved.listed !== undefined && hasStatus(error, 422);
      isOutdated = isStale(error) || wasUnread;
      if (!isOutdated && isImmutable(error) && live.object && !live.comparison) live = { ...live, wasRefused: true };
      else if (isOutdated && attempt++ < ATTEMPTS) continue;
      else if (writer.excuses(manifest, error)) return { change: { action: resolved.listed ? 'updated' : 'created' } };
      else return { problem: problemIn(error, secrecyOf(task, live.object)) };
    }
  }
}

export function secrecyOf(
  { context, resolved }: Pick<ApplyTask, 'context' | 'resolved'>,
  object?: LiveObject | null,
): Secrecy {
  const { desired, agreeing, listed } = resolved;
  const isSensitive = [...agreeing, listed?.mark, object && markOf(object)].some((each) => each?.sensitive);
  return new Secrecy(desired.manifest, isSensitive, context.redactor);
}

async function carryOut(task: ApplyTask, action: Action, live: Live): Promise<TaskResult> {
  const { object, comparison } = live;
  const fields = task.writer.explains && comparison?.fields && secrecyOf(task, object).changes(comparison.fields);
  const shown = (drift: Drift): Drift => {
    const secrecy = secrecyOf(task, object);
    return { ...drift, fields: drift.fields.slice(0, MOST_FIELDS_RECORDED).map((path) => secrecy.pointer(path)) };
  };
  const flyte = 'mark' in action && action.mark?.flyte && isNamespace(task.resource);
  switch (action.do) {
    case 'nothing':
      return { record: task.resolved.recorded };
    case 'wait':
    case 'refuse':
      return { problem: { state: action.do === 'wait' ? 'waiting' : 'failed', message: action.reason } };
    case 'record':
      return { record: object ? recordOf(task, object, action.mark, action.isCompared) : undefined, flyte };
    case 'leave':
      return { change: { action: 'drifted', fields: fields || undefined }, drift: shown(action.drift) };
    case 'revoke': {
      const metadata = { resourceVersion: object?.metadata.resourceVersion };
      await task.writer.patch(task.resource, task.resolved.desired.manifest, { metadata, subjects: action.subjects });
      return { change: { action: 'updated' }, problem: { state: 'waiting', message: action.reason } };
    }
    case 'create':
    case 'update':
    case 'recreate':
    case 'mark': {
      const { mark, note, repair } = action;
      const written = await write(task, action, live);
      const record = written && recordOf(task, written, mark, action.do !== 'mark');
      const before = (object ? object.metadata : task.resolved.listed)?.resourceVersion;
      if (written && written.metadata.resourceVersion === before) return { record, flyte };
      const change = {
        action: action.do === 'create' ? 'created' : 'updated',
        fields: fields || undefined,
        note,
      } as const;
      if (!repair) return { change, record, flyte };
      return {
        change: { ...change, action: 'repaired' },
        record: record && { ...record, repairs: repair.streak },
        drift: shown(repair.drift),
        flyte,
      };
    }
    default:
      return {};
  }
}

async function write(
  task: ApplyTask,
  action: Write,
  { object, comparison, namespace }: Live,
): Promise<LiveObject | undefined> {
  const { context, writer, resource, resolved, facts } = task;
  const { desired, recorded } = resolved;
  const { mark } = action;
  if (action.do === 'create') {
    if (recorded) await desired.run.owner.controller?.confirm?.();
    // Kubernetes races us to make the default account of a new namespace, and it does not matter who wins.
    const isRace = isDefaultAccount(desired.manifest) && namespace === 'fresh';
    return writer.create({ resource, mark, body: bodyOf(desired.manifest, mark, isRace ? {} : MUST_NOT_EXIST) });
  }
  if (!object) return writer.update({ resource, mark, body: bodyOf(desired.manifest, mark, { uid: recorded?.uid }) });
  const { uid, resourceVersion } = object.metadata;
  if (action.do === 'update') {
    const manifest = comparison?.fields ? comparison.manifest : manifestOver(desired, object, facts.identity);
    return writer.update({ resource, mark, live: object, body: bodyOver(desired, manifest, object, mark) });
  }
  if (action.do === 'mark') {
    return writer.patch(resource, object, {
      metadata: { ...withMark({ ...refOf(object) }, mark).metadata, resourceVersion },
    });
  }
  const loss = (await dataOwnedBy(context.client, [{ ...refOf(object), uid }])).get(uid);
  if (loss) throw new Error(`it must be recreated, but ${loss}`);
  if (!(await writer.mayDelete())) throw new WaitingError('it must be recreated, which the next pass will do');
  await writer.delete(resource, object, { uid, resourceVersion });
  return writer.create({ resource, mark, body: bodyOf(desired.manifest, mark, MUST_NOT_EXIST) });
}

/** The ledger's entry for a live object that is as it should be. It may be the cached one, brought up to date. */
function recordOf(task: ApplyTask, live: LiveObject, mark: Mark, isCompared: boolean): AppliedObject {
  const { desired, recorded } = task.resolved;
  const { name, namespace, uid, resourceVersion } = live.metadata;
  const additions = additionsTo(live, fieldManagerOf(task.facts.identity))
    .slice(0, MOST_FIELDS_RECORDED)
    .map(({ manager, pointer }) => `${manager}: ${secrecyOf(task, live).pointer(pointer)}`);
  const isSame = recorded?.uid === uid && recorded.wanted === desired.digest;
  // Once ready, ready until it is changed: a restart of one Deployment should not hold back all that depends on it.
  const wasReady = isSame && recorded.ready && (desired.readiness !== undefined || hasReadinessRule(live));
  const ready = wasReady || task.isReady(live);
  const record: AppliedObject = {
    apiVersion: live.apiVersion,
    kind: live.kind,
    metadata: { name, namespace },
    profile: desired.step.profile,
    feature: desired.step.feature,
    origin: mark.provenance,
    wanted: isCompared ? desired.digest : '',
    uid,
    resourceVersion,
    content: fingerprintOf(task.facts, live),
    ready,
    awaited: (task.awaitReady && !ready && (!isSame || recorded.awaited)) || undefined,
    additions: additions.length > 0 ? additions : undefined,
    repairs: recorded?.repairs,
  };
  // A status can change every minute. A new version alone is kept in memory, and stored along with the next real change.
  const onlyStatus =
    live.status && recorded && JSON.stringify({ ...recorded, resourceVersion }) === JSON.stringify(record);
  return onlyStatus ? Object.assign(recorded, { resourceVersion }) : record;
}

function problemIn(error: unknown, secrecy: Secrecy): TaskResult['problem'] {
  const isGoing = hasStatus(error, 403) && error.causes.some(({ field }) => field === 'metadata.namespace');
  const cause = isGoing ? new WaitingError('its namespace is being deleted', { cause: error }) : error;
  return problemOf(cause, undefined, secrecy.message(cause));
}
