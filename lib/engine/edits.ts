import { hasStatus, isStale } from '../kube/errors.ts';
import { describe, isDefinition, refOf } from '../kube/manifest.ts';
import type { Pass } from './context.ts';
import { outcomeOf } from './record/summarize.ts';
import { type Edit, WaitingError } from './source.ts';
import { forEach, halt, isActive, problemOf, type Work } from './work.ts';

const ACTIONS = { create: 'created', patch: 'edited', delete: 'deleted' } as const;

/** Makes the edits that owners need before their objects. An owner whose edit fails gets no further. */
export function makeFirstEdits(pass: Pass, works: Work[]): Promise<void> {
  const editing = works.filter((work) => isActive(work) && work.rendering?.first?.length);
  return forEach(pass, editing, async (work) => {
    for (const edit of work.rendering?.first ?? []) {
      try {
        if (!pass.dryRun) await makeEdit(pass, edit);
      } catch (cause) {
        const error = isOvertaken(cause) ? new WaitingError('it changed or went since it was read', { cause }) : cause;
        return halt(work, problemOf(error, describe(edit.target)));
      }
      if (edit.verb === 'create' && isDefinition(edit.target)) pass.catalog.define(edit.target);
      pass.changes.push({ action: ACTIONS[edit.verb], object: refOf(edit.target), owner: work.owner.id });
    }
  });
}

/** Lets owners tell how it went. */
export function reportOutcomes(pass: Pass, works: Work[]): Promise<void> {
  const reporting = works.filter(({ owner, skipped }) => owner.report && !skipped);
  return forEach(pass, reporting, async (work) => {
    for (const edit of work.owner.report?.(outcomeOf(pass, work)) ?? []) {
      await makeEdit(pass, edit).catch((error) => {
        if (!isOvertaken(error))
          pass.problems.set('reports', problemOf(error, `cannot report on ${describe(edit.target)}`).message);
      });
    }
  });
}

async function makeEdit(pass: Pass, edit: Edit): Promise<unknown> {
  const resource = await pass.catalog.resourceOf(edit.target);
  switch (edit.verb) {
    case 'patch':
      return pass.client.patch(resource, edit.target, edit.patch, { subresource: edit.subresource });
    case 'create':
      return pass.client.create(resource, edit.target);
    case 'delete':
      if (!(await pass.mayDelete())) throw new WaitingError('it must be deleted first, which the next pass will do');
      return pass.client.delete(resource, edit.target, { uid: edit.uid });
  }
}

/** The next pass sees the object as it is now. */
function isOvertaken(error: unknown): boolean {
  return isStale(error) || hasStatus(error, 404);
}
