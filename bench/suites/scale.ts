import { setTimeout as sleep } from 'node:timers/promises';
import { run } from '../../scripts/local/process.ts';
import { BareClient } from '../contenders/bare-client.ts';
import { WORK } from '../contenders/contender.ts';
import { SETTLING_PASSES } from '../contenders/kubestamp.ts';
import { BARE, newProjects } from '../new-projects.ts';
import { expectCounts, medianOf, type Recorder, seconds } from '../results.ts';
import { type Api, startRunner } from '../runner.ts';
import { CLI, Site } from '../site.ts';
import { counted, type Sizes } from '../sizes.ts';
import { standard } from '../workloads.ts';
import type { Suite } from './suite.ts';

export const SCALE = 'The command line and `run`, by size';
export const MEMORY = 'peak memory';
export const REPAIR = '`run`: from drift to its repair';

export const REQUEST = '`run`: from a request to the API to its objects';
const REPORT_MEMORY = `data:text/javascript,process.on('exit',()=>console.error('maxRSS',process.resourceUsage().maxRSS))`;
const BETWEEN_EDITS_MS = 1000;
/** Long enough that a pass does not wait for a lull. */
const BETWEEN_REQUESTS_MS = 700;
const WARM_UP_EDITS = 2;

export const scale: Suite = async ({ sizes, section, part }) => {
  for (const tenants of [sizes.few, sizes.most]) {
    const [record, size] = [section(SCALE), counted(tenants)];
    await part(size, async () => {
      await using site = await Site.open(standard(tenants));
      await passes(record, site, sizes);
      {
        await using runner = await startRunner(site);
        await part(REPAIR, () => repairs(record, site, sizes));
        await requests(record, site, runner.api, sizes);
      }
      await using busy = await startRunner(site, '--interval', '1');
      await requestsAmidPasses(record, site, busy.api, sizes);
    });
  }
};

async function passes(record: Recorder, site: Site, { runs }: Sizes): Promise<void> {
  const size = counted(site.workload.tenants);
  const peaks: number[] = [];
  const sync = (count: string): Promise<number> =>
    seconds(async () => {
      const args = ['--import', REPORT_MEMORY, CLI, '-C', site.folder, 'sync', '--json'];
      const { status, stdout, stderr } = await run(process.execPath, args);
      expectCounts({ status, stderr }, { status: 0 });
      expectCounts(JSON.parse(stdout), { [count]: site.objectCount });
      peaks.push(Number(/maxRSS (\d+)/.exec(stderr)?.[1]) / 1024);
    });
  record(WORK.first, size, await sync('created'));
  for (let pass = 0; pass < SETTLING_PASSES; pass++) await sync('unchanged');
  for (let pass = 0; pass < runs; pass++) record(WORK.unchanged, size, await sync('unchanged'));
  record(MEMORY, size, Math.max(...peaks), 'MB');
}

async function requests(record: Recorder, site: Site, api: Api, { repeats }: Sizes): Promise<void> {
  const size = counted(site.workload.tenants);
  const sample = await site.manifests('--project', 'p0');
  for await (const { ours, applies, posts } of newProjects(site, sample, 4 * repeats, (id) => create(api, id))) {
    record(REQUEST, size, ours);
    record(BARE.applies, size, applies);
    record(BARE.posts, size, posts);
  }
}

async function requestsAmidPasses(record: Recorder, site: Site, api: Api, { repeats }: Sizes): Promise<void> {
  const times: number[] = [];
  for (let index = 0; index < 4 * repeats; index++) {
    await sleep(BETWEEN_REQUESTS_MS);
    times.push(await seconds(() => create(api, `amid${index}`)));
  }
  const size = counted(site.workload.tenants);
  record('`run`: to the reply "ready", with whole passes a second apart', size, medianOf(times));
  record('the slowest of those', size, Math.max(...times));
}

async function create(api: Api, id: string): Promise<void> {
  expectCounts(await api('PUT', `/v1/projects/${id}?wait=60`, {}), { status: 201, state: 'ready' });
}

/** From sending an edit until a watch sees it undone. */
async function repairs(record: Recorder, site: Site, { repeats }: Sizes): Promise<void> {
  await using client = await BareClient.connect(site.kubeconfig);
  const edits = WARM_UP_EDITS + repeats;
  for (let edit = 0; edit < edits; edit++) {
    const project = site.projects[Math.floor((edit * site.projects.length) / edits)];
    const metadata = { namespace: `${project}-production`, name: 'settings' };
    const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata };
    await sleep(BETWEEN_EDITS_MS);
    const { seen } = await client.expect(settings, 'MODIFIED', '"version":"1"');
    const start = performance.now();
    await client.patchAll([settings], { data: { version: 'edited' } });
    const took = ((await seen) - start) / 1000;
    if (edit >= WARM_UP_EDITS) record(REPAIR, counted(site.workload.tenants), took);
  }
}
