import { expect } from 'vitest';
import { fieldManagerOf, MARK, type Mark, markOf, withMark } from '../../../lib/engine/object/marks.ts';
import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import { webhook } from '../../support/admission.ts';
import { configMap, object } from '../../support/objects.ts';
import type { Loose, Scenario } from '../../support/scenario.ts';

/** A project whose admin does all that its own namespace allows. */
export const MEDDLER = 'm';

interface Target {
  cluster: LocalCluster;
  s: Scenario;
  /** Of one of our objects there. */
  path: string;
}

const patching =
  (metadata: (s: Scenario) => Loose) =>
  ({ cluster, s, path }: Target) =>
    cluster.api('PATCH', path, { metadata: metadata(s) });

async function markIn({ cluster, s }: Target): Promise<Mark> {
  return markOf((await cluster.api('GET', `/api/v1/namespaces/${s.namespace(MEDDLER)}`)).body) as Mark;
}

/** Each may return a way to end it. */
export const MEDDLING: Record<string, (target: Target) => Promise<unknown>> = {
  'no labels': patching(() => ({ labels: null })),
  'a newer mark': patching(() => ({ annotations: { [MARK]: 'v=9' } })),
  'a long mark': patching(() => ({ annotations: { [MARK]: 'v=1 '.repeat(50_000) } })),
  'a finalizer': async (target) => {
    await patching(() => ({ finalizers: ['example.test/mine'] }))(target);
    await target.cluster.api('DELETE', target.path);
  },
  'no field managers': patching(() => ({ managedFields: [{}] })),
  "another tenant's mark": async (target) => {
    const { cluster, s, path } = target;
    const { status, body } = await cluster.api('GET', path);
    const mark = { ...(await markIn(target)), owner: `tenant/a/${s.id}` };
    if (status === 200) await cluster.api('PUT', path, withMark(body, mark));
  },
  'replace --force': async ({ cluster, path }) => {
    const { status, body } = await cluster.api('GET', path);
    if (status !== 200) return;
    await cluster.api('DELETE', path);
    await cluster.api('POST', path.replace(/\/[^/]+$/, ''), { ...body, metadata: { name: body.metadata.name } });
  },
  'more forged objects than we have': async (target) => {
    const { cluster, s } = target;
    const mark = { ...(await markIn(target)), exclusive: false };
    const namespace = s.namespace(MEDDLER);
    const forged = Array.from({ length: 40 }, (_, n) => withMark(configMap(`forged${n}`, {}, { namespace }), mark));
    const path = `${s.pathOf('configmaps', MEDDLER)}?fieldManager=${fieldManagerOf(mark)}`;
    await Promise.all(forged.map((each) => cluster.api('POST', path, each)));
  },
  'a bad trigger and a huge one': async ({ cluster, s }) => {
    s.config.controllers = { cronTriggers: { namespaces: [s.namespace(MEDDLER)] } };
    await s.sync();
    const specs = { bad: { schedule: 'never' }, huge: { schedule: '* * * * *', payload: { x: 'x'.repeat(400_000) } } };
    for (const [name, spec] of Object.entries(specs)) {
      const trigger = object('kubeless.io/v1beta1', 'CronJobTrigger', name, { spec: { ...spec, service: { name } } });
      const { status } = await cluster.api('POST', s.pathOf('kubeless.io/v1beta1/cronjobtriggers', MEDDLER), trigger);
      expect([201, 409]).toContain(status);
    }
  },
  'a webhook that hangs': async ({ cluster, s, path }) => {
    await cluster.api('PATCH', path, { metadata: { annotations: { [MARK]: null } } });
    const refusal = () => new Promise((resolve) => setTimeout(resolve, 1100, { allowed: false }));
    let isFirst = true;
    return webhook(cluster, [s.namespace(MEDDLER)], ({ dryRun }) => {
      if (dryRun || !isFirst) return undefined;
      isFirst = false;
      return refusal();
    });
  },
};
