import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { OwnerResult } from '../../../lib/engine/result.ts';
import { emptyReport } from '../../../lib/fleet/reconcile.ts';
import { statusAfter } from '../../../lib/fleet/rollout/health.ts';
import { admittedOutOfTurn, advanced, lastGood, published, rolledBack } from '../../../lib/fleet/rollout/rules.ts';
import { whyHeld, whyRolloutStops } from '../../../lib/fleet/rollout/stop.ts';
import type { ClusterStatus } from '../../../lib/state/cluster-status.ts';
import { type Rollout, revisionOn } from '../../../lib/state/rollout.ts';
import { configSchema } from '../../../lib/workspace/schema.ts';

const WAVES = { canary: ['c1'], prod: ['p1', 'p2', 'p3'], other: ['o1'] };
const CLUSTERS = Object.values(WAVES).flat();
const config = configSchema.parse({
  clusters: Object.fromEntries(
    Object.entries(WAVES).flatMap(([tier, names]) =>
      names.map((name) => [name, { kubeconfig: { secret: name }, labels: { tier } }]),
    ),
  ),
  rollout: [
    { clusters: 'tier=canary', timeout: 60 },
    { clusters: 'tier=prod', atOnce: 2 },
  ],
});

class Simulation {
  rollout?: Rollout;
  now = 0;
  readonly statuses = new Map<string, ClusterStatus>();

  publish(revision: string) {
    this.rollout = published(this.rollout, { digest: revision, config }, [...this.statuses.values()], this.now);
    return this.advance();
  }

  advance() {
    this.rollout = advanced(this.rollout as Rollout, config, [...this.statuses.values()], this.now);
    return this.rollout;
  }

  pass(cluster: string, troubles: Record<string, OwnerResult['state']> = {}) {
    const revision = revisionOn(this.rollout as Rollout, cluster);
    const owners = Object.entries(troubles).map(([id, state]) => ({
      id,
      state,
      message: 'why',
      phase: 'apply' as const,
      causes: [`${state} owner`],
      transitioned: false,
      drifts: [],
    }));
    const pass = { cluster, revision, epoch: 1, at: this.now, durationMs: 1 };
    if (revision)
      this.statuses.set(cluster, statusAfter(this.statuses.get(cluster), pass, emptyReport(cluster, { owners })));
    return this.advance();
  }

  on(revision: string) {
    return CLUSTERS.filter((cluster) => revisionOn(this.rollout as Rollout, cluster) === revision);
  }

  static onGoodRevision() {
    const simulation = new Simulation();
    simulation.publish('good');
    for (const cluster of CLUSTERS) simulation.pass(cluster);
    return simulation;
  }
}

test('whatever the passes find, no wave starts before the one before it is healthy, and no more than atOnce change', async () => {
  const passes = fc.array(
    fc.tuple(fc.constantFrom(...CLUSTERS), fc.constantFrom('ready', 'ready', 'ready', 'failed', 'waiting')),
    { maxLength: 40, size: 'max' },
  );
  await fc.assert(
    fc.property(passes, (history) => {
      const fleet = Simulation.onGoodRevision();
      fleet.publish('new');
      const healthy = new Set<string>();
      for (const [cluster, state] of history) {
        if (state === 'ready' && fleet.on('new').includes(cluster)) healthy.add(cluster);
        fleet.pass(cluster, fleet.on('new').includes(cluster) ? { 'tenant/a/dev': state } : {});
        const reached = fleet.on('new');
        if (reached.length > 1) expect(healthy).toContain('c1');
        if (reached.includes('o1')) expect(WAVES.prod.every((name) => healthy.has(name))).toBe(true);
        expect(reached.filter((name) => !healthy.has(name)).length).toBeLessThanOrEqual(2);
      }
      for (const cluster of CLUSTERS) fleet.pass(cluster);
      expect(fleet.rollout?.current.verdict).toBe('good');
    }),
    { seed: 3, numRuns: 200 },
  );
});

test('a wave that does not become ready stops the rollout, and says why', () => {
  const fleet = Simulation.onGoodRevision();
  fleet.publish('new');
  expect(fleet.pass('c1', { 'profile/ingress': 'waiting' }).stopped).toBeUndefined();
  fleet.now += 61_000;
  expect(fleet.advance().stopped).toBe('c1 did not become ready in time: profile/ingress: why');
});

test("a tenant that failed before is not the new revision's fault, but one that a bad revision broke is the next one's", () => {
  const fleet = Simulation.onGoodRevision();
  fleet.pass('c1', { old: 'failed' });
  for (const revision of ['bad', 'still bad']) {
    fleet.publish(revision);
    expect(fleet.pass('c1', { old: 'failed', broken: 'failed' }).stopped).toBe('c1 failed: broken: why');
  }
  fleet.publish('mended');
  fleet.pass('c1', { old: 'failed' });
  expect(fleet.on('mended')).toEqual(['c1', 'p1', 'p2']);
});

test('rollback passes over revisions that never were good, and reaches every cluster at once', () => {
  const fleet = Simulation.onGoodRevision();
  fleet.publish('bad');
  const rollout = fleet.publish('worse');
  const target = lastGood(rollout);
  fleet.rollout = target && rolledBack(rollout, target, 1);
  expect(fleet.on('good')).toEqual(CLUSTERS);
});

test('where no revision was ever healthy, a few failing tenants stop the first and not the next', () => {
  const fleet = new Simulation();
  const owners = { a: 'ready', b: 'ready', c: 'failed' } as const;
  fleet.publish('first');
  for (const _ of [1, 2]) expect(fleet.pass('c1', owners).stopped).toContain('c1 failed');
  fleet.publish('second');
  expect(fleet.pass('c1', owners).stopped).toBeUndefined();
});

test.each([
  [{ state: 'failed', message: 'why' }, 0, 'c1 failed: why'],
  [{ state: 'waiting', message: 'why' }, 1000, undefined],
  [{ state: 'waiting', message: 'why' }, 1001, 'c1 did not become ready in time: why'],
  [undefined, 1000, undefined],
  [undefined, 1001, 'c1 did not become ready in time: no whole pass has run'],
] as const)('with a second to become ready, %j after %i ms stops a rollout with: %s', (obstacle, elapsedMs, why) => {
  expect(whyRolloutStops('c1', obstacle, elapsedMs, 1000)).toBe(why);
});

test.each([
  [{}, undefined],
  [
    { behind: { p1: 'old' } },
    'this cluster stays on revision old until a whole pass finds c1 ready; sync --wait SECONDS waits for that',
  ],
  [
    { behind: { p1: '' } },
    'this cluster is left alone until a whole pass finds c1 ready; sync --wait SECONDS waits for that',
  ],
  [
    { behind: { p1: 'old' }, stopped: 'c1 failed: why' },
    'the rollout stopped before this cluster, which stays on revision old: c1 failed',
  ],
  [
    { setAside: 'bad' },
    "rolled back to revision now, so the folder's bad is not applied; change the workspace to go on",
  ],
])('a rollout with %j holds a cluster with: %s', (fields, why) => {
  const rollout = { current: { revision: 'now', at: 0 }, earlier: [], behind: {}, changing: { c1: 0 }, ...fields };
  expect(whyHeld(rollout, 'p1')).toBe(why);
});

test.each([
  ['in waves', config, ['c1', 'o1']],
  ['without waves', { ...config, rollout: [] }, CLUSTERS],
])('with statuses and no record, %s, a failure takes the revision from no cluster that has it', (_, settings, on) => {
  const fleet = Simulation.onGoodRevision();
  fleet.publish('new');
  fleet.rollout = admittedOutOfTurn(fleet.rollout as Rollout, 'o1', 0);
  fleet.pass('o1');
  fleet.pass('c1', { broken: 'failed' });
  const statuses = [...fleet.statuses.values()];
  fleet.rollout = advanced(
    published(undefined, { digest: 'new', config: settings }, statuses, 0),
    settings,
    statuses,
    0,
  );
  expect(fleet.on('new')).toEqual(on);
});
