import { expect, test } from 'vitest';
import { InputError } from '../../../lib/base/errors.ts';
import { emptyReport } from '../../../lib/fleet/reconcile.ts';
import type { Measurements } from '../../../lib/fleet/telemetry/metrics.ts';
import {
  type Observer,
  observeError,
  observePass,
  observeProblems,
  observeProvision,
  observerOf,
} from '../../../lib/fleet/telemetry/observer.ts';
import type { Loose } from '../../support/scenario.ts';

const report = (fields: Loose = {}) => emptyReport('east', fields);
const changes = [{ action: 'created' }];
const waiting = [{ id: 'tenant/a/dev', state: 'waiting', drifts: [] }];

test.each<[string, (observer: Observer) => void, string[]]>([
  ['a pass', (to) => observePass(to, report()), ['Syncs']],
  ['a pass that was skipped', (to) => observePass(to, report({ skipped: 'paused' })), []],
  ['a new project', (to) => observeProvision(to, report({ changes }), 0), ['EventToReady']],
  ['a project that is not ready', (to) => observeProvision(to, report({ changes, owners: waiting }), 0), []],
  ['a duplicate event', (to) => observeProvision(to, report(), 0), []],
  ["Flyte's failure", (to) => observeProblems(to, ['down']), ['ApplyErrors']],
  ['a crash', (to) => observeError(to, new Error('oops')), ['Crashes']],
  ['refused input', (to) => observeError(to, new InputError('no')), []],
])('%s is logged, and counted as it should be', (_, observe, counted) => {
  const lines: string[] = [];
  const measured: Measurements = {};
  const record = (measurements: Measurements) => Object.assign(measured, measurements);
  observe(observerOf((line) => lines.push(line), record, { run: 'r' }).about({ cluster: 'east' }));
  expect(JSON.parse(lines[0] ?? '')).toMatchObject({ run: 'r', cluster: 'east' });
  expect(Object.entries(measured).flatMap(([name, value]) => (value > 0 ? name : []))).toEqual(counted);
});
