import { join } from 'node:path';
import pLimit from 'p-limit';
import type { JsonMap } from '../../lib/base/json.ts';
import { toYaml } from '../../lib/yaml/write.ts';
import type { LocalStack } from '../../scripts/local/local-stack.ts';
import { outputOf, start } from '../../scripts/local/process.ts';
import { waitFor } from '../../scripts/local/wait.ts';
import { WHO, WORK } from '../contenders.ts';
import { Deployment } from '../handlers.ts';
import { expectCounts, type Recorder, seconds } from '../results.ts';
import { CLI, Site } from '../site.ts';
import { object, standard, times } from '../workloads.ts';
import type { Suite } from './suite.ts';

const MAP = object('v1', 'ConfigMap', 'rendered', { data: { key: 'value' } });
const FUNCTION = `cat >/dev/null; echo '${JSON.stringify({ apiVersion: 'config.kubernetes.io/v1', kind: 'ResourceList', items: [MAP] })}'`;

/** Each writes its files, and gives the profile that uses them. */
const RENDERERS: Record<string, (site: Site) => Promise<JsonMap>> = {
  Templates: async () => ({ templates: './templates' }),
  async Helm(site) {
    await outputOf('helm', ['create', join(site.folder, 'chart')]);
    await site.write('values.yaml', 'podLabels:\n  project: "{{ project }}"\n');
    return { helm: { chart: './chart', values: './values.yaml' } };
  },
  async Kustomize(site) {
    await site.write('base/map.yaml', toYaml(MAP));
    await site.write('base/kustomization.yaml', 'resources: [map.yaml]\nnamePrefix: team-\n');
    return { kustomize: './base' };
  },
  Function: async () => ({ function: { command: ['sh', '-c', FUNCTION] } }),
};

export const features: Suite = async ({ results, stack }) => {
  for (const tenants of [10, 1000]) {
    await commands(results.section('Other commands'), tenants);
    for (const renderer of Object.keys(RENDERERS))
      await renderers(results.section('Renderers'), stack, renderer, tenants);
    await controllers(results.section('Resources that tenants declare'), stack, tenants);
  }
};

async function commands(record: Recorder, tenants: number): Promise<void> {
  await using site = await Site.open(standard(tenants));
  const who = `${tenants.toLocaleString('en')} tenants`;
  await site.kubestamp('sync');
  const calls = [
    'validate',
    'render',
    'explain --project p0 --domain production',
    'plan',
    'status',
    'doctor',
    'rbac',
    'project add new',
    'project delete new',
  ];
  for (const call of calls) record(`\`${call}\``, who, await seconds(() => site.kubestamp(...call.split(' '))));
  record(
    '`status --html`',
    who,
    await seconds(() => site.kubestamp('status', '--html', join(site.folder, 'status.html'))),
  );

  const { child, output, finished } = start(process.execPath, [
    CLI,
    '-C',
    site.folder,
    'run',
    '--listen',
    '127.0.0.1:0',
  ]);
  try {
    await waitFor('the first pass', () => output.stderr.includes('pass complete'));
    for (let project = 0; project < 5; project++) {
      const path = `/api/v1/namespaces/p${project}-production/configmaps/settings`;
      const repair = async (): Promise<void> => {
        await site.cluster.api('PATCH', path, { data: { version: 'edited' } });
        await waitFor('the repair', async () => (await site.cluster.api('GET', path)).body.data.version === '1');
      };
      record('`run`: from an edit to its repair', who, await seconds(repair));
    }
  } finally {
    child.kill();
    await finished;
  }
}

async function renderers(record: Recorder, stack: LocalStack, renderer: string, tenants: number): Promise<void> {
  await using site = await Site.open({ tenants, templates: [MAP] });
  await site.configure({ templates: undefined, profiles: { app: await RENDERERS[renderer]?.(site) } });
  // The deployed functions run no command.
  await throughBoth(
    record,
    `${renderer}, ${tenants.toLocaleString('en')} tenants`,
    site,
    renderer === 'Function' ? undefined : stack,
  );
}

async function controllers(record: Recorder, stack: LocalStack, count: number): Promise<void> {
  const specs = {
    CronJobTrigger: {
      path: 'kubeless.io/v1beta1',
      plural: 'cronjobtriggers',
      spec: { schedule: '@hourly', service: { name: 'web', port: 80 } },
    },
    Registry: {
      path: 'reposure.puccini.cloud/v1alpha1',
      plural: 'registries',
      spec: { type: 'oci', direct: { host: 'registry.example.com' } },
    },
  };
  for (const [kind, { path, plural, spec }] of Object.entries(specs)) {
    await using site = await Site.open({ tenants: 1, templates: [object('v1', 'ServiceAccount', 'default')] });
    await site.configure({ controllers: { cronTriggers: {}, registries: {} } });
    await site.kubestamp('sync');
    await site.cluster.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
    await site.cluster.kubectl(['create', 'service', 'clusterip', 'web', '--tcp=80', '--namespace=p0-production']);
    await pLimit(16).map(times(count, String), async (index) => {
      const reply = await site.cluster.api(
        'POST',
        `/apis/${path}/namespaces/p0-production/${plural}`,
        object(path, kind, `r${index}`, { spec }),
      );
      expectCounts({ ...reply }, { status: 201 });
    });
    await throughBoth(record, `${kind}, ${count.toLocaleString('en')} of them`, site, stack);
  }
}

/** A first and an unchanged pass from the command line. Then the stack takes over, and makes unchanged passes. */
async function throughBoth(record: Recorder, work: string, site: Site, stack?: LocalStack): Promise<void> {
  const sync = (counts: Record<string, number>) => async () =>
    expectCounts(JSON.parse(await site.kubestamp('sync', '--json')), counts);
  record(work, `${WHO.cli}: ${WORK.first}`, await seconds(sync({ failed: 0 })));
  record(work, `${WHO.cli}: ${WORK.unchanged}`, await seconds(sync({ created: 0, updated: 0, repaired: 0 })));
  if (!stack) return;
  const deployment = await Deployment.of(stack, site);
  const pass = (counts: Record<string, number>) => async () =>
    expectCounts(await deployment.pass(), { troubled: 0, ...counts });
  record(work, `${WHO.cold}: takeover`, await seconds(pass({ created: 0 })));
  await stack.stopWorkers();
  for (const who of [WHO.cold, WHO.warm])
    record(work, `${who}: ${WORK.unchanged}`, await seconds(pass({ updated: 0 })));
}
