import { setTimeout as sleep } from 'node:timers/promises';
import type { Manifest } from '../../lib/kube/manifest.ts';
import { LocalStack } from '../../scripts/local/local-stack.ts';
import { BareClient } from '../contenders/bare-client.ts';
import { WORK } from '../contenders/contender.ts';
import { SETTLING_PASSES } from '../contenders/kubestamp.ts';
import { Deployment } from '../deployment.ts';
import { startMeter, USAGE } from '../meter.ts';
import { BARE, newProjects } from '../new-projects.ts';
import { seconds, type Unit } from '../results.ts';
import { startServer } from '../server.ts';
import { Site } from '../site.ts';
import { counted } from '../sizes.ts';
import { standard } from '../workloads.ts';
import { recordDispatch, recordStack, recordUsage, STACK, tableBytes } from './bill.ts';
import { MEMORY } from './scale.ts';
import type { Bench, Suite } from './suite.ts';

export const HANDLERS = 'The handlers, by size';

export const PASS = {
  warm: 'unchanged pass, warm',
  lists: 'bare lists',
  busy: "unchanged pass, warm, after every quota's status has changed",
  busyLists: 'bare lists, after the same',
  unseen: 'unchanged pass, in an environment that has not seen the cluster',
  unseenUnits: `its ${USAGE.readUnits}`,
  cold: 'unchanged pass, with a cold start',
} as const;

/** An environment makes this many passes before it counts as warm. */
const WARM_UP_PASSES = 8;
/** Or whoever is timed first would meet a server that is still busy with them. */
const AFTER_PATCHES_MS = 500;

export const handlers: Suite = async (bench) => {
  const { sizes, part } = bench;
  // A stack for each size, since projects that come by event stay in its table.
  for (const tenants of [sizes.many, sizes.most]) {
    await part(counted(tenants), async () => {
      await using stack = await LocalStack.start();
      const deployment = new Deployment(stack);
      if (tenants === sizes.many) {
        await part('the stack', () => recordStack(bench, stack));
        await part('dispatch', () => recordDispatch(bench, deployment));
      }
      await atSize(bench, deployment, tenants);
    });
  }
};

async function atSize(bench: Bench, deployment: Deployment, tenants: number): Promise<void> {
  const { sizes, part, section } = bench;
  const { stack } = deployment;
  await using site = await Site.open(standard(tenants));
  await using otherServer = await startServer();
  await using bare = await BareClient.connect(site.kubeconfig);
  const sample = await site.manifests('--project', 'p0');
  const [main, other] = [`main-${tenants}`, `other-${tenants}`];
  const placed = site.projects.map((id, index) => [id, index < sizes.many ? {} : { placement: { clusters: [main] } }]);
  await site.configure({
    clusters: {
      [main]: await deployment.clusterWith(site.kubeconfig),
      [other]: await deployment.clusterWith(otherServer.kubeconfig),
    },
    projects: Object.fromEntries(placed),
  });
  await deployment.publish(site);

  const isBilled = tenants === sizes.many;
  const rounds = isBilled ? sizes.repeats : sizes.runs;
  const record = (work: string, value: number, unit?: Unit): void =>
    section(HANDLERS)(work, counted(tenants), value, unit);
  const complete = { message: 'pass complete', troubled: 0 };
  const unchanged = (): Promise<unknown> => deployment.pass(main, { ...complete, unchanged: site.objectCount });
  const lists = (): Promise<unknown> => bare.listMetadata(sample);

  const bytesBefore = isBilled ? await tableBytes(stack) : 0;
  record(WORK.first, await seconds(() => deployment.pass(main, { ...complete, created: site.objectCount })));
  for (let pass = 0; pass < (isBilled ? WARM_UP_PASSES : SETTLING_PASSES); pass++) await unchanged().then(lists);
  for (let round = 0; round < sizes.repeats; round++) {
    record(PASS.warm, await seconds(unchanged));
    record(PASS.lists, await seconds(lists));
  }
  record(MEMORY, await deployment.peakMegabytes(), 'MB');
  if (isBilled) {
    section(STACK.title)(STACK.tableBytes, '', (await tableBytes(stack)) - bytesBefore, '');
    section(STACK.title)(STACK.listBytes, '', await bare.listMetadata(sample, { 'accept-encoding': 'gzip' }), '');
  }

  await part(PASS.unseen, async () => {
    const warmUp = async (): Promise<void> => {
      for (let pass = 0; pass < WARM_UP_PASSES; pass++) await deployment.pass(other, complete);
    };
    await warmUp();
    for (let round = 0; round < rounds; round++) {
      await stack.stopWorkers();
      await warmUp();
      record(PASS.unseen, await seconds(unchanged));
    }
    await stack.stopWorkers();
    record(PASS.cold, await seconds(unchanged));

    await using meter = await startMeter(stack);
    const cold = await meter.measure(() => deployment.pass(other, complete));
    const unseen = await meter.measure(unchanged);
    record(PASS.unseenUnits, unseen.readUnits, '');
    if (isBilled) for (const [who, usage] of Object.entries({ cold, unseen })) recordUsage(bench, who, usage);
  });

  await part(PASS.busy, async () => {
    const quotas = site.projects.map((project): Manifest => {
      const metadata = { namespace: `${project}-production`, name: 'quota' };
      return { apiVersion: 'v1', kind: 'ResourceQuota', metadata };
    });
    for (let pass = 0; pass < SETTLING_PASSES; pass++) await unchanged();
    for (let round = isBilled ? -SETTLING_PASSES : -1; round < rounds; round++) {
      const used = { 'limits.cpu': `${round + 10}m` };
      await bare.patchAll(quotas, { status: { used } }, 'status');
      await sleep(AFTER_PATCHES_MS);
      const took = [await seconds(unchanged), await seconds(lists)] as const;
      if (round < 0) continue;
      record(PASS.busy, took[0]);
      record(PASS.busyLists, took[1]);
    }
  });

  const create = (id: string): Promise<void> => deployment.createProject(main, id, { created: sample.length });
  for await (const { ours, applies, posts } of newProjects(site, sample, 2 * sizes.repeats, create)) {
    record('from a project event to its objects', ours);
    record(BARE.applies, applies);
    record(BARE.posts, posts);
  }
}
