import { fromPointer, type Json, valueAt } from '../base/json.ts';
import { KubeError } from '../kube/errors.ts';
import { isSecret, type LiveObject } from '../kube/manifest.ts';
import { MASK } from '../kube/redactor.ts';
import type { Job } from './job.ts';
import { changesBetween, contentOf, type FieldChange } from './object/content.ts';
import { straysIn } from './object/foreign-fields.ts';
import { isManagedBy, reclaim } from './object/managed-fields.ts';
import { fieldManagerOf, type Mark, markOf } from './object/marks.ts';
import { applyOver, bodyOver } from './write.ts';

/** The server puts this label back by itself. */
const NAME_LABEL = '/metadata/labels/kubernetes.io~1metadata.name';

/** What a write would change, by a dry run, with secrets masked. With no mark, only the content is compared. */
export async function preview(job: Job, live: LiveObject, mark?: Mark): Promise<FieldChange[]> {
  const { pass } = job;
  const body = bodyOver(job, live, mark);
  const object = await applyOver(job, body, mark, live, true);
  const changes = changesBetween(contentOf(live), contentOf(object));
  if (changes.length > 0 && object.metadata.resourceVersion !== live.metadata.resourceVersion) {
    throw new KubeError(409, 'it keeps changing while it is compared');
  }
  const manager = fieldManagerOf(pass.identity);
  const reclaimed = mark && reclaim(object, manager);
  for (const path of new Set([...(reclaimed?.dropped ?? []), ...straysIn(object, body, mark)])) {
    const before = valueAt(object, ...fromPointer(path));
    if (path !== NAME_LABEL && before !== undefined) changes.push({ path, before });
  }
  // Unless we alone hold our fields, one that is dropped from the template would stay.
  const isUnclaimed = reclaimed || (mark && !isManagedBy(live, manager));
  return changes.length === 0 && isUnclaimed ? [{ path: '/metadata/managedFields' }] : masked(job, live, changes);
}

/** Where an object holds or held a secret, all its values are hidden: the old secret is one that we no longer know. */
function masked({ pass, wish }: Job, live: LiveObject, changes: FieldChange[]): FieldChange[] {
  const sensitive = wish.sensitive || isSecret(live) || markOf(live)?.sensitive;
  const hide = (value: Json | undefined): Json | undefined => {
    if (value === undefined) return undefined;
    const text = JSON.stringify(value);
    return sensitive || pass.redactor.mask(text) !== text ? MASK : value;
  };
  return changes.map(({ path, before, after }) => ({
    path: pass.redactor.mask(path),
    before: hide(before),
    after: hide(after),
  }));
}
