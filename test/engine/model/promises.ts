import { expect } from 'vitest';
import { POD_SECURITY } from '../../support/objects.ts';
import type { Loose } from '../../support/scenario.ts';
import type { Model, Seen } from './model.ts';
import { KINDS } from './workspace.ts';

const isThere = (live?: Loose): live is Loose => live !== undefined && !live.metadata.deletionTimestamp;

/** What must hold between any two moments that only kubestamp's own work lies between. */
export function checkPromises(model: Model, before: Seen[], after: Seen[]): void {
  for (const [index, now] of after.entries()) {
    const { cluster, id, name, path, live } = now;
    const was = before[index]?.live;
    const place = `${path} on ${cluster}`;
    const role = name === 'namespace' ? 'data' : KINDS[name]?.role;
    const neighbours = after.filter((each) => each.cluster === cluster && each.id === id);

    if (isThere(was) && !(isThere(live) && live.metadata.uid === was.metadata.uid)) {
      const confirmation = model.projects[id].confirmation;
      const isConfirmed = confirmation?.uids.has(was.metadata.uid) ?? false;
      // Deleting needs evidence.
      expect(model.foreign.has(was.metadata.uid), `${place} was adopted`).toBe(false);
      expect(isConfirmed || (model.isRendered(id) && !model.wants(now)), `${place} may be wanted`).toBe(true);
      // Data stays.
      if (role === 'data')
        expect(name === 'namespace' && isConfirmed && confirmation.namespaces, `${place} is data`).toBe(true);
      // No change to a project takes the last guardrail.
      if (role === 'guardrail') expect(isConfirmed || !model.templates.has(name), `${place} is a guardrail`).toBe(true);
    }
    if (name === 'namespace' && isThere(was) && isThere(live) && was.metadata.labels[POD_SECURITY]) {
      expect(live.metadata.labels[POD_SECURITY], `${place} keeps Pod Security`).toBe('baseline');
    }

    // Nobody is given access, and nothing is run, until the guardrails are in place.
    const grants = role === 'access' && (live?.subjects?.length ?? 0) > (was?.subjects?.length ?? 0);
    const runs = role === 'workload' && isThere(live) && live.metadata.uid !== was?.metadata.uid;
    for (const guard of grants || runs ? neighbours : []) {
      const kind = KINDS[guard.name];
      if (kind?.role === 'guardrail' && model.wants(guard)) {
        expect(guard.live && kind.read(guard.live), `${place} needs ${guard.name}`).toBe(model.projects[id].n);
      } else if (guard.name === 'namespace' && model.projects[id].size) {
        expect(guard.live?.metadata.labels[POD_SECURITY], `${place} needs Pod Security`).toBe('baseline');
      }
    }
  }
}

/** After a pass that nothing disturbed. */
export function checkConvergence(model: Model, seen: Seen[], errors: Loose[]): void {
  const isGoing = ({ cluster, id }: Seen) =>
    seen.some(
      (each) =>
        each.cluster === cluster &&
        each.id === id &&
        each.name === 'namespace' &&
        each.live?.metadata.deletionTimestamp,
    );
  for (const each of seen.filter((one) => !isGoing(one))) {
    const { cluster, id, name, path, live } = each;
    const place = `${path} on ${cluster}`;
    const { state, n, confirmation } = model.projects[id];
    const hasFailed = errors.some((error) => error.cluster === cluster && error.project === id);
    const isBroken = state === 'live' && (n === undefined || (n === 'lots' && model.wants({ ...each, name: 'quota' })));
    expect(hasFailed, `${id} on ${cluster} fails: ${JSON.stringify(errors)}`).toBe(isBroken);
    const kind = KINDS[name];
    if (!kind) continue;
    if (model.isRendered(id) && model.wants(each)) {
      if (isBroken) continue;
      expect(live && kind.read(live), place).toBe(n);
      expect(live?.metadata.labels, place).toHaveProperty(['kubestamp.dev/installation']);
      model.untraceable.delete(live?.metadata.uid);
    } else if (
      isThere(live) &&
      (model.isRendered(id) || confirmation?.uids.has(live.metadata.uid)) &&
      !model.untraceable.has(live.metadata.uid)
    ) {
      // Access that is no longer wanted ends, whatever else has failed.
      if (kind.role === 'access') expect(live.subjects, `${place} must be empty`).toBeUndefined();
      const stays =
        kind.role === 'data' || (kind.role === 'guardrail' && state === 'live' && model.templates.has(name));
      if (!stays && !isBroken) expect(model.foreign.has(live.metadata.uid), `${place} must go`).toBe(true);
    }
  }
  expect(errors.filter(({ project }) => !project)).toEqual([]);
}
