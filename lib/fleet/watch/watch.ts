import { delay } from '../../base/delay.ts';
import { once } from '../../base/memo.ts';
import { markOf, selectorOf } from '../../engine/object/marks.ts';
import { isAsRecorded } from '../../engine/repair.ts';
import type { Listed } from '../../engine/source.ts';
import type { KubeClient, WatchEvent } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { keyOf } from '../../kube/manifest.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';
import type { Ledger } from '../../state/ledger.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Fleet } from '../fleet.ts';
import type { ClusterReport } from '../reconcile.ts';
import { FalseAlarms } from './false-alarms.ts';
import { whyPassIsDue } from './pass-due.ts';
import { endOfPause } from './pause-ends.ts';
import type { Provision, Provisions } from './provisions.ts';
import { WatchedRecords } from './records.ts';
import { isSteady, type RepairOptions, repairProjects } from './repair.ts';
import { RepairQueue } from './repair-queue.ts';

type Matters = (list: Listed, event: WatchEvent) => Promise<boolean>;

interface Watching {
  fleet: Fleet;
  workspace: Workspace;
  report: ClusterReport;
  over: AbortSignal;
  /** Ends the watch, and asks for a whole pass. */
  notice(): void;
}

/** A whole pass is quicker than repairs of more than so many projects, and of more than this share of the owners. */
const BURST = { projects: 20, share: 0.01 };
const RESUME_DELAY_MS = 500;
/** After this many watches in a row that break at once, a pass finds out what is wrong with the cluster. */
const MOST_FAILURES = 5;
const SHORT_LIVED_MS = 5000;

/** They last for as long as the fleet keeps the cluster warm. */
const falseAlarms = new WeakMap<Ledger, FalseAlarms>();

/**
 * Watches a cluster's metadata from where a pass left off. With `repairs`, it repairs by itself what concerns single
 * projects. Resolves to true as soon as another whole pass is worth running, and to false when the signal aborts first.
 */
export async function watchCluster(
  fleet: Fleet,
  report: ClusterReport,
  signal: AbortSignal,
  repairs?: RepairOptions & { provisions?: Provisions },
): Promise<boolean> {
  const workspace = await fleet.services.workspaces.on(report.cluster);
  const provisions = repairs?.provisions;
  const noticed = new AbortController();
  const over = AbortSignal.any([signal, noticed.signal]);
  const isWatchable = workspace?.config.clusters[report.cluster] && report.listed.length > 0;
  const notice = (): void => noticed.abort();
  void endOfPause(fleet, report, over).then(notice);
  try {
    if (isWatchable) await watchLists({ fleet, workspace, report, over, notice }, repairs, provisions);
    else await (provisions?.follow(async () => notice(), over) ?? delay(Number.POSITIVE_INFINITY, over));
  } finally {
    notice();
  }
  return !signal.aborted;
}

async function watchLists(watching: Watching, repairs?: RepairOptions, provisions?: Provisions): Promise<void> {
  const { fleet, workspace, report, over, notice } = watching;
  const { cluster, listed, inputs } = report;
  const ledger = fleet.ledgerOf(cluster);
  const [client] = await Promise.all([fleet.clientOf(workspace, cluster), ledger.load()]);
  const records = new WatchedRecords(ledger, report.owners);
  const alarms = once(falseAlarms, ledger, () => new FalseAlarms());
  alarms.settle(writtenIn(report));
  const queue = repairs && repairQueueFor(watching, records, alarms, repairs);

  const watch = (list: Listed, matters: Matters, isOurs: boolean): Promise<void> => {
    const judge = async (event: WatchEvent): Promise<void> => {
      // The writes of a repair or a provision are on record only once it has ended.
      await queue?.idle;
      const key = keyOf(event.object);
      if (over.aborted || alarms.isRaised(key) || !(await matters(list, event))) return;
      const project = isOurs ? records.projectOf(key) : undefined;
      void delay(alarms.raise(key), over).then(() => (queue && project ? queue.add(project, key) : notice()));
    };
    return follow(client, list, over, async (event) => {
      const provision = provisions?.underWay(tenantOf(markOf(event.object)?.owner ?? '')?.project ?? '');
      // It may hang in a webhook, and the other projects' events must not wait for that.
      if (provision) provision.then(() => judge(event)).catch(notice);
      else await judge(event);
    }).then(notice);
  };
  const labelSelector = selectorOf(fleet.identityIn(workspace));
  const differs = await differsFromRecord(watching, client, records);
  await Promise.all([
    provisions?.follow((provision) => followUp(watching, records, provision, queue).catch(notice), over),
    ...listed.map((list) => watch({ ...list, labelSelector }, differs, true)),
    ...inputs.map((list) => watch(list, async () => true, false)),
  ]);
  await queue?.idle;
}

/** Takes a provision's objects in, and asks for what it has left to do. */
async function followUp(
  { fleet, report: last, notice }: Watching,
  records: WatchedRecords,
  { project, report, wasWatched }: Provision,
  queue?: RepairQueue,
): Promise<void> {
  const summaries = await records.include(project, report.owners);
  const isOwn = (key: string): boolean => records.projectOf(key) === project;
  if (whyPassIsDue({ project, report, summaries, isOwn }, last) || !(await isSteady(fleet, last))) notice();
  else if (!wasWatched) void queue?.add(project);
}

function repairQueueFor(
  { fleet, report, over, notice }: Watching,
  records: WatchedRecords,
  alarms: FalseAlarms,
  { restMs, ...options }: RepairOptions,
): RepairQueue {
  const repair = async (changed: Map<string, string[]>): Promise<boolean> => {
    const keys = [...changed.values()].flat();
    const written: string[] = [];
    const onRepair: RepairOptions['onRepair'] = (repaired, project) => {
      written.push(...writtenIn(repaired));
      options.onRepair(repaired, project);
    };
    const isSettled = await repairProjects(fleet, report, records, [...changed.keys()], { ...options, onRepair });
    alarms.settle(written, Date.now(), isSettled ? keys : []);
    await records.refresh([...changed.keys()]);
    return isSettled;
  };
  const mostInBurst = Math.max(BURST.projects, report.ownerCount * BURST.share);
  return new RepairQueue({ repair, askForPass: notice }, { restMs, mostInBurst }, over);
}

function writtenIn({ changes }: ClusterReport): string[] {
  return changes.flatMap(({ action, object }) => (action === 'drifted' ? [] : [keyOf(object)]));
}

/** Most events are our own writes, or changes of status. One read settles those far more cheaply than a pass. */
async function differsFromRecord(
  { fleet, workspace }: Watching,
  client: KubeClient,
  records: WatchedRecords,
): Promise<Matters> {
  const keys = { digest: await fleet.digest(), identity: fleet.identityIn(workspace) };
  return async ({ resource }, { type, object }) => {
    const owners = records.ownersOf(keyOf(object));
    if (owners.length > 0 && !owners.some((owner) => records.isServed(owner))) return false;
    const recorded = records.find(keyOf(object), object.metadata.uid);
    if (type === 'DELETED') return recorded !== undefined;
    if (recorded?.resourceVersion === object.metadata.resourceVersion) return false;
    return !recorded?.ready || !isAsRecorded(keys, await client.get(resource, object), recorded);
  };
}

/** Resumes after a cut. Returns when only a pass can go on, as when the server has forgotten our place, or on abort. */
async function follow(
  client: KubeClient,
  list: Listed,
  signal: AbortSignal,
  onEvent: (event: WatchEvent) => Promise<void>,
): Promise<void> {
  let { resourceVersion } = list;
  for (let failures = 0; failures < MOST_FAILURES && !signal.aborted; ) {
    const startedAt = Date.now();
    try {
      for await (const event of client.watch(list.resource, { ...list, resourceVersion }, signal)) {
        if (signal.aborted) return;
        if (event.type !== 'BOOKMARK') await onEvent(event);
        resourceVersion = event.object.metadata.resourceVersion;
      }
    } catch (error) {
      // A pass lists again, and renews the credentials.
      if (hasStatus(error, 410, 401)) return void (await delay(RESUME_DELAY_MS, signal));
      // Without the right to watch, the interval has to do.
      if (hasStatus(error, 403, 404, 405)) await delay(Number.POSITIVE_INFINITY, signal);
    }
    failures = Date.now() - startedAt < SHORT_LIVED_MS ? failures + 1 : 0;
    await delay(RESUME_DELAY_MS * 2 ** Math.max(0, failures - 2), signal);
  }
}
