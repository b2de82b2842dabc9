import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { submitProject } from '../../../lib/fleet/projects/submit.ts';
import { type ClusterReport, provisionProject, reconcileCluster } from '../../../lib/fleet/reconcile.ts';
import { Provisions } from '../../../lib/fleet/watch/provisions.ts';
import { watchCluster } from '../../../lib/fleet/watch/watch.ts';
import { webhook } from '../../support/admission.ts';
import { binding, claim, configMap, folderOf, list, object } from '../../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster();
const RBAC = 'rbac.authorization.k8s.io';
const sizeIn = async (s: Scenario, project: string) => (await s.get('configmaps/app', project))?.data.size;
const tamper = (s: Scenario, project: string) => s.edit(s.pathOf('configmaps/app', project), { data: { size: 'x' } });

/** Project `a` is in the workspace. A project's labels choose further profiles. */
function scenario(): Scenario {
  const extras = {
    more: configMap('more'),
    shared: object(`${RBAC}/v1`, 'ClusterRole', 'all-{{ domain }}', { rules: [] }),
    sized: object(`${RBAC}/v1`, 'ClusterRole', 'sized-{{ domain }}', { metadata: { labels: { size: '{{ size }}' } } }),
    disk: claim(),
    many: list(...Array.from({ length: 15 }, (_, index) => configMap(`m${index}`))),
    account: object('v1', 'ServiceAccount', 'robot'),
    invalid: configMap('Not Valid'),
  };
  const s = new Scenario(
    cluster,
    { app: configMap('app', { size: '{{ size }}' }), binding: binding() },
    { values: { size: 's' }, projectValues: ['size'], projects: { a: { labels: { shared: 'yes' } } }, profiles: {} },
  );
  s.config.domains[`${s.id}-two`] = {};
  for (const [name, template] of Object.entries(extras)) {
    s.config.profiles[name] = { templates: `./${name}`, projects: name };
    s.write(folderOf(name, { template }));
  }
  return s;
}

async function store(s: Scenario, id: string, detail: Loose): Promise<void> {
  const by = { via: 'api', name: 'portal' } as const;
  await submitProject(await s.fleet(), undefined, { id, cause: 'updated', by, detail: () => detail });
}

/**
 * A pass, and then what `run` does between passes. `meanwhile` comes once the pass has read the projects. `end` is true if
 * the watch has asked for a whole pass.
 */
async function running(
  s: Scenario,
  meanwhile?: (provision: (id: string, detail: Loose) => Promise<void>) => Promise<void>,
) {
  await s.sync();
  const fleet = await s.fleet();
  const [provisions, stop] = [new Provisions(), new AbortController()];
  const repairs: ClusterReport[] = [];
  const provision = async (id: string, detail: Loose): Promise<void> => {
    await store(s, id, detail);
    provisions.track(id, provisionProject(fleet, 'east', id));
    await provisions.underWay(id);
  };
  vi.spyOn(fleet.confirmations, 'list').mockImplementationOnce(async () => (await meanwhile?.(provision)) ?? []);
  const report = await reconcileCluster(fleet, 'east');
  const watch = () => {
    const onRepair = (repair: ClusterReport) => void repairs.push(repair);
    const ended = watchCluster(fleet, report, stop.signal, { signal: stop.signal, restMs: 0, onRepair, provisions });
    const end = async (): Promise<boolean> => {
      await sleep(200);
      stop.abort();
      return ended;
    };
    onTestFinished(async () => void (await end()));
    return { end };
  };
  return { provision, watch, repairs };
}

test('a project that is added or changed needs no whole pass, and its drift is repaired from then on', async () => {
  const s = scenario();
  const { provision, watch, repairs } = await running(s);
  await provision('early', {});
  const { end } = watch();
  await Promise.all([provision('p', {}), provision('q', { labels: { more: 'yes' } })]);
  await provision('p', { values: { size: 'l' } });
  await sleep(200);
  expect(repairs.flatMap(({ changes }) => changes)).toEqual([]);
  await Promise.all([tamper(s, 'early'), tamper(s, 'p')]);
  await expect.poll(() => Promise.all([sizeIn(s, 'early'), sizeIn(s, 'p')])).toEqual(['s', 'l']);
  expect(await end()).toBe(false);
  expect(await s.sync()).toMatchObject({ created: 0, updated: 0, repaired: 0, deleted: 0, errors: [] });
});

test("an edit during a provision that hangs is repaired after it, and another project's at once", async () => {
  const s = scenario();
  await store(s, 'q', {});
  const { provision, watch } = await running(s);
  const { end } = watch();
  const answer = Promise.withResolvers<Loose>();
  await webhook(cluster, [s.namespace('p')], ({ kind }) => (kind.kind === 'RoleBinding' ? answer.promise : {}));
  const provided = provision('p', {});
  await expect.poll(() => sizeIn(s, 'p')).toBe('s');
  await tamper(s, 'p');
  await tamper(s, 'q');
  await expect.poll(() => sizeIn(s, 'q')).toBe('s');
  answer.resolve({});
  await provided;
  await expect.poll(() => sizeIn(s, 'p')).toBe('s');
  expect(await end()).toBe(false);
});

const UNSETTLED: Record<string, (s: Scenario) => [before: Loose, after: Loose]> = {
  'leaves something to prune': () => [{ labels: { more: 'yes' } }, {}],
  'takes it out of a domain': (s) => [{}, { placement: { domains: [s.id] } }],
  'gives it an object that another has too': () => [{}, { labels: { shared: 'yes' } }],
  'brings a kind that is not watched': () => [{}, { labels: { account: 'yes' } }],
  fails: () => [{}, { labels: { invalid: 'yes' } }],
  'mends it': () => [{ labels: { invalid: 'yes' } }, {}],
};

test.for(Object.entries(UNSETTLED))('a change that %s asks for a whole pass', async ([, changeOf]) => {
  const s = scenario();
  const [before, after] = changeOf(s);
  await store(s, 'p', before);
  const { provision, watch } = await running(s);
  const { end } = watch();
  await provision('p', after);
  expect(await end()).toBe(true);
});

const SIZED = { labels: { sized: 'yes' } };
const MENDED: Record<string, [steps: [id: string, detail: Loose][], mend: Loose]> = {
  'an orphan': [
    [
      ['p', { labels: { disk: 'yes' } }],
      ['p', {}],
    ],
    { labels: { disk: 'yes' } },
  ],
  'a mass delete': [
    [
      ['p', { labels: { many: 'yes' } }],
      ['p', {}],
    ],
    { labels: { many: 'yes' } },
  ],
  "another project's conflict": [
    [
      ['p', SIZED],
      ['q', { ...SIZED, values: { size: 'l' } }],
    ],
    { ...SIZED, values: { size: 'l' } },
  ],
};

test.for(Object.entries(MENDED))('so does one that may have mended %s', async ([, [steps, mend]]) => {
  const s = scenario();
  for (const [id, detail] of steps) {
    await store(s, id, detail);
    await s.sync();
  }
  const { provision, watch } = await running(s);
  const { end } = watch();
  await provision('p', mend);
  expect(await end()).toBe(true);
});

test('a pass that has read older projects leaves a provision as it is, and drift that both missed is repaired', async () => {
  const s = scenario();
  await store(s, 'p', {});
  const { watch } = await running(s, async (provision) => {
    await Promise.all([provision('new', {}), provision('p', { values: { size: 'l' } })]);
    await tamper(s, 'p');
  });
  expect(await s.summary(`tenant/new/${s.id}`)).toMatchObject({ state: 'ready' });
  expect(await sizeIn(s, 'p')).toBe('x');
  const { end } = watch();
  await expect.poll(() => sizeIn(s, 'p')).toBe('l');
  expect(await end()).toBe(false);
});

test('a whole pass also follows one that ended before the watch began, or that a new revision has overtaken', async () => {
  const s = scenario();
  await store(s, 'p', { labels: { more: 'yes' } });
  const first = await running(s);
  await first.provision('p', {});
  expect(await first.watch().end()).toBe(true);

  const second = await running(s);
  const { end } = second.watch();
  s.config.values.size = 'm';
  await second.provision('q', {});
  expect(await end()).toBe(true);
});
