import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { addressOf } from '../../../lib/cli/run/address.ts';
import { Turns } from '../../../lib/cli/run/turns.ts';
import { configSchema } from '../../../lib/workspace/schema.ts';

test.each([
  ['0.0.0.0:80', { host: '0.0.0.0', port: 80 }],
  ['[::1]:0', { host: '::1', port: 0 }],
  [':8080', { host: '127.0.0.1', port: 8080 }],
  ['8080', { host: '127.0.0.1', port: 8080 }],
  ['localhost', undefined],
  ['localhost:65536', undefined],
  ['http://localhost:80', undefined],
  ['', undefined],
])('the address "%s" is read as %o', (text, address) => {
  expect(addressOf(text)).toEqual(address);
});

test('in whatever order loops ask, waves go in order and at most atOnce clusters change', async () => {
  const member = (wave: string) => ({ kubeconfig: { file: 'k' }, labels: { wave } });
  const config = configSchema.parse({
    clusters: { a: member('1'), b: member('1'), c: member('2'), idle: { ...member('1'), paused: true } },
    rollout: [{ clusters: 'wave=1', atOnce: 1 }],
  });
  const step = fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.constantFrom('waiting', 'failed', undefined));
  const property = fc.property(fc.array(step, { maxLength: 20 }), (steps) => {
    const turns = new Turns();
    const [admitted, done] = [new Set<string>(), new Set<string>()];
    const healthy = [...'ababc'].map((cluster) => [cluster, undefined] as const);
    for (const [cluster, state] of [...steps, ...healthy]) {
      if (turns.admit(cluster, { config, digest: 'new' })) continue;
      admitted.add(cluster);
      expect(admitted.difference(done).size).toBeLessThanOrEqual(1);
      if (cluster === 'c') expect(done.has('a') && done.has('b')).toBe(true);
      turns.record({ cluster, revision: 'new', obstacle: state && { state, message: '' } });
      if (!state) done.add(cluster);
    }
    expect(done.size).toBe(3);
    expect(turns.admit('c', { config, digest: 'newer' })).toBe('a is not ready yet');
  });
  await fc.assert(property, { seed: 1 });
});
