import type { LiveObject } from '../../kube/manifest.ts';
import type { AppliedObject } from '../../state/summary.ts';
import { fingerprintOf } from '../object/content.ts';
import { additionsTo } from '../object/managed-fields.ts';
import { fieldManagerOf, type Mark } from '../object/marks.ts';
import { failureOf, hasReadinessRule, keepsOldPods } from '../object/readiness.ts';
import type { Secrecy } from '../object/secrecy.ts';
import { ANY_NAME, namesUsedBy } from '../object/uses.ts';
import type { ApplyTask } from './task.ts';

export const MOST_FIELDS_RECORDED = 10;

/**
 * The ledger's entry for a live object that is as it should be. It may be the cached one, brought up to date. `before` is
 * the object as it was read, if it was.
 */
export function recordOf(
  task: ApplyTask,
  live: LiveObject,
  mark: Mark,
  { isCompared, secrecy, before }: { isCompared: boolean; secrecy: Secrecy; before?: LiveObject | null },
): AppliedObject {
  const { desired, recorded } = task.resolved;
  const { name, namespace, uid, resourceVersion } = live.metadata;
  const additions = additionsTo(live, fieldManagerOf(task.facts.identity))
    .slice(0, MOST_FIELDS_RECORDED)
    .map(({ manager, pointer }) => `${manager}: ${secrecy.pointer(pointer)}`);
  const isSame = recorded?.uid === uid && recorded.wanted === desired.digest;
  const isReady = task.isReady(live);
  // Once ready, ready until it is changed: a restart of one Deployment should not hold back all that depends on it.
  const ready = isReady || (isSame && recorded.ready && (desired.readiness !== undefined || hasReadinessRule(live)));
  const stillUses =
    (ready && !keepsOldPods(live)) || live.metadata.generation === 1 ? [] : formerlyUsedBy(task, before);
  const warnings = task.context.client.takeWarnings(live)?.map((text) => secrecy.warning(text)) ?? recorded?.warnings;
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
    additions: unlessEmpty(additions),
    repairs: recorded?.repairs,
    isCopy: mark.isCopy || undefined,
    sensitive: mark.sensitive || undefined,
    failure: isReady ? undefined : failureOf(live),
    warnings: unlessEmpty(warnings),
    uses: namesUsedBy(desired.manifest, task.facts.digest),
    stillUses: unlessEmpty(stillUses),
  };
  // A status can change every minute. A new version alone is kept in memory, and stored along with the next real change.
  const onlyStatus =
    live.status && recorded && JSON.stringify({ ...recorded, resourceVersion }) === JSON.stringify(record);
  return onlyStatus ? Object.assign(recorded, { resourceVersion }) : record;
}

/** What the Pods of a workload's earlier templates use, and its present one does not. */
export function formerlyUsedBy(
  { resolved: { desired, recorded }, facts, isReady }: ApplyTask,
  before?: LiveObject | null,
): string[] {
  const uses = namesUsedBy(desired.manifest, facts.digest);
  if (!uses) return [];
  const isKnown = before && (before.metadata.generation === 1 || (isReady(before) && !keepsOldPods(before)));
  const earlier = recorded?.uses ?? (isKnown ? namesUsedBy(before, facts.digest) : undefined) ?? [ANY_NAME];
  return [...new Set([...(recorded?.stillUses ?? []), ...earlier])].filter((name) => !uses.includes(name));
}

function unlessEmpty<Item>(list: Item[] | undefined): Item[] | undefined {
  return list?.length ? list : undefined;
}
