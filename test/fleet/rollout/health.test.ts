import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { emptyReport } from '../../../lib/fleet/reconcile.ts';
import { statusAfter } from '../../../lib/fleet/rollout/health.ts';
import type { ClusterStatus } from '../../../lib/state/cluster-status.ts';
import type { Loose } from '../../support/scenario.ts';

const FAILING = { id: 'tenant/a/dev', state: 'failed', phase: 'apply', message: 'q.yaml:3: no', causes: ['failed q'] };
const BACKING_OFF = { phase: undefined, causes: ['failed owner'] };

/** With `changes`, the pass finds the failing owner, changed so. */
function pass(before: ClusterStatus | undefined, revision: string, changes?: Loose): ClusterStatus {
  const report: Loose = { owners: changes ? [{ ...FAILING, ...changes }] : [] };
  const ended = { cluster: 'east', epoch: 1, revision, at: 0, durationMs: 1 };
  return statusAfter(before, ended, emptyReport('east', report));
}

const failingUnderGood = () => pass(pass(undefined, 'good'), 'good', {});

test.each([
  ['is reworded', { message: 'other words' }, undefined],
  ['has more waiting behind it', { causes: ['failed q', 'waiting new'] }, undefined],
  ['is backing off', BACKING_OFF, undefined],
  ['has spread to another object', { causes: ['failed new', 'failed q'] }, 'failed'],
  ['has moved to the rendering', { phase: 'render', causes: ['failed render'] }, 'failed'],
  ["is another owner's", { id: 'tenant/b/dev' }, 'failed'],
  ["is another owner's, which is backing off", { id: 'tenant/b/dev', ...BACKING_OFF }, 'failed'],
  ['has become a wait', { state: 'waiting', phase: undefined, causes: ['waiting q'] }, 'waiting'],
])('an old failure that %s under a new revision', (_, changes, obstacle) => {
  expect(pass(failingUnderGood(), 'new', changes).obstacle?.state).toBe(obstacle);
});

test('a pass in which the owner backs off does not forget its excuse', () => {
  expect(pass(pass(failingUnderGood(), 'good', BACKING_OFF), 'new', {}).proven).toBe('new');
});

test.each(['excused', 'background'])('a digest that 0.1.0 stored as %s excuses, and is then replaced', (field) => {
  const digest = hash('sha256', 'tenant/a/dev q.yaml: no', 'base64url').slice(0, 11);
  const upgraded = pass({ ...pass(undefined, 'old'), [field]: [digest] }, 'new', {});
  expect(upgraded.proven).toBe('new');
  expect(pass(upgraded, 'newer', { message: 'other words' }).proven).toBe('newer');
});
