import { unanswered } from '../../kube/errors.ts';
import { isNamespace, type LiveObject, refOf } from '../../kube/manifest.ts';
import type { AppliedObject, Drift } from '../../state/summary.ts';
import { freshCopy } from '../fresh-copy.ts';
import { dataOwnedBy } from '../live/dependents.ts';
import { fingerprintOf } from '../object/content.ts';
import { hasFormerWriter } from '../object/dropped-fields.ts';
import { isDefaultAccount } from '../object/kinds.ts';
import { HELD_SECRET, type Mark, markOf, withMark } from '../object/marks.ts';
import { Secrecy } from '../object/secrecy.ts';
import { WaitingError } from '../source.ts';
import { bodyOver, droppingFor, manifestOver } from './compare.ts';
import type { Action, Live, Write } from './decide.ts';
import { formerlyUsedBy, MOST_FIELDS_RECORDED, recordOf } from './record-of.ts';
import type { ApplyTask, TaskResult } from './task.ts';

/** Does what one action says, other than to read or compare. */
export async function carryOut(
  task: ApplyTask,
  action: Action,
  live: Live,
): Promise<TaskResult & { written?: LiveObject }> {
  const { object, comparison } = live;
  const secrecy = secrecyOf(task, object);
  const recorded = (result: LiveObject, mark: Mark, isCompared: boolean): AppliedObject =>
    recordOf(task, result, mark, { isCompared, secrecy, before: object });
  const fields = task.writer.explains && comparison?.fields && secrecy.changes(comparison.fields);
  const shown = (drift: Drift): Drift => {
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
      return {
        record: object
          ? await withStandingWarnings(task, recorded(object, action.mark, action.isCompared), action.mark)
          : undefined,
        flyte,
      };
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
      const record = written && recorded(written, mark, action.do !== 'mark');
      if (written && isAsBefore(task, action, live, written)) return { record, flyte, written };
      const foreseen = written
        ? undefined
        : {
            warnings: task.context.client
              .takeWarnings(task.resolved.desired.manifest)
              ?.map((text) => secrecy.warning(text)),
            stillUses: action.do === 'update' ? formerlyUsedBy(task, object) : undefined,
          };
      const change = {
        action: action.do === 'create' ? 'created' : 'updated',
        fields: fields || undefined,
        note,
      } as const;
      if (!repair) return { change, record, flyte, written, foreseen };
      return {
        change: { ...change, action: 'repaired' },
        record: record && { ...record, repairs: repair.streak },
        drift: shown(repair.drift),
        foreseen,
        flyte,
      };
    }
    default:
      return {};
  }
}

export function secrecyOf(
  { context, resolved }: Pick<ApplyTask, 'context' | 'resolved'>,
  object?: LiveObject | null,
): Secrecy {
  const { desired, agreeing, listed, recorded } = resolved;
  const isSensitive =
    [...agreeing, recorded, listed?.mark, object && markOf(object)].some((each) => each?.sensitive) ||
    Boolean(object?.metadata.annotations?.[HELD_SECRET]);
  return new Secrecy(desired.manifest, isSensitive, context.redactor);
}

/** A dry run that changes nothing does not repeat every warning. */
async function withStandingWarnings(
  { context, resolved, resource }: ApplyTask,
  record: AppliedObject,
  mark: Mark,
): Promise<AppliedObject> {
  const { warnings = [], wanted } = resolved.recorded ?? {};
  if (wanted !== record.wanted || (record.warnings?.length ?? 0) >= warnings.length) return record;
  const fresh = await freshCopy(context.client, { resource, body: resolved.desired.manifest, mark }).catch(unanswered);
  return (fresh?.warnings.length ?? 0) >= warnings.length ? { ...record, warnings } : record;
}

/** A template that begins or ceases to spell out a default changes only who holds the field, and a plan shows no change. */
function isAsBefore({ resolved, facts }: ApplyTask, action: Write, live: Live, written: LiveObject): boolean {
  const { object, comparison } = live;
  if (!object) return false;
  if (written.metadata.resourceVersion === object.metadata.resourceVersion) return true;
  if (action.do !== 'update' || comparison) return false;
  if (hasFormerWriter(object, droppingFor(resolved, object, facts.identity))) return false;
  return fingerprintOf(facts, written) === fingerprintOf(facts, object);
}

async function write(
  task: ApplyTask,
  action: Write,
  { object, comparison, namespace }: Live,
): Promise<LiveObject | undefined> {
  const { context, writer, resource, resolved, facts } = task;
  const { desired, recorded } = resolved;
  const { mark } = action;
  const creation = (mayExist?: boolean) => ({ resource, mark, body: withMark(desired.manifest, mark), mayExist });
  if (!object) {
    if (recorded) await desired.run.owner.controller?.confirm?.();
    // Kubernetes races us to make the default account of a new namespace, and it does not matter who wins.
    return writer.create(creation(isDefaultAccount(desired.manifest) && namespace === 'fresh'));
  }
  const { uid, resourceVersion } = object.metadata;
  if (action.do === 'update') {
    const compared = comparison?.fields ? comparison : undefined;
    const body = bodyOver(desired, compared?.manifest ?? manifestOver(desired, object, facts.identity), object, mark);
    const dropping = { ...droppingFor(resolved, object, facts.identity), fresh: compared?.fresh };
    return writer.update({ resource, mark, body, live: object, dropping, leftovers: compared?.leftovers });
  }
  if (action.do === 'mark') return writer.mark(resource, object, mark);
  const loss = (await dataOwnedBy(context.client, [{ ...refOf(object), uid }])).get(uid);
  if (loss) throw new Error(`it must be recreated, but ${loss}`);
  await writer.checkSuccessor(creation());
  if (!(await writer.mayDelete(desired.run.owner.id, resolved.agreeing.length > 1, [object])))
    throw new WaitingError('it must be recreated, which the next pass will do');
  await writer.delete(resource, object, { uid, resourceVersion });
  return writer.create(creation());
}
