import { valueAt } from '../../../base/json.ts';
import { MARK } from '../../../engine/object/marks.ts';
import type { LiveObject } from '../../../kube/manifest.ts';
import { ownersOf } from '../children.ts';

const FINALIZER = 'kubeless.io/cronjobtrigger';
const PREFIX = 'trigger-';

/** The trigger's finalizers without that of Kubeless, if it has it. */
export function finalizersFor({ metadata: { finalizers } }: LiveObject): string[] | undefined {
  return finalizers?.includes(FINALIZER) ? finalizers.filter((finalizer) => finalizer !== FINALIZER) : undefined;
}

/** The CronJobs that Kubeless made, by the trigger that each of them fires for. */
export function kubelessCronJobs(
  cronJobs: LiveObject[],
  triggers: LiveObject[],
): Map<LiveObject | undefined, LiveObject[]> {
  const byUid = new Map(triggers.map((trigger) => [trigger.metadata.uid, trigger]));
  const byOldName = new Map(
    triggers.map((trigger) => [
      `${trigger.metadata.namespace}/${PREFIX}${valueAt(trigger, 'spec', 'function-name')}`,
      trigger,
    ]),
  );
  const candidates = cronJobs.filter(
    ({ metadata }) => metadata.name.startsWith(PREFIX) && !metadata.annotations?.[MARK] && !metadata.deletionTimestamp,
  );
  return Map.groupBy(candidates, (cronJob) => {
    const { namespace, name, labels } = cronJob.metadata;
    const owner = byUid.get(ownersOf(cronJob).find(({ kind }) => kind === 'Trigger')?.uid ?? '');
    if (owner?.metadata.namespace === namespace) return owner;
    // A trigger that was restored or made again has another UID, and the name alone could be anyone's.
    return labels?.['created-by'] === 'kubeless' ? byOldName.get(`${namespace}/${name}`) : undefined;
  });
}
