import { delay } from '../../base/delay.ts';
import { messageOf } from '../../base/errors.ts';
import { once } from '../../base/memo.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { refreshProjects } from '../../fleet/projects/sources.ts';
import { type ClusterReport, reconcileCluster } from '../../fleet/reconcile.ts';
import { MOST_PROVISIONED } from '../../fleet/requests.ts';
import { advanceRollout, publishFolder } from '../../fleet/rollout/rollout.ts';
import { whyHeld } from '../../fleet/rollout/stop.ts';
import type { Scope } from '../../fleet/scope.ts';
import type { Workspaces } from '../../fleet/services.ts';
import type { Level } from '../../fleet/telemetry/log.ts';
import { staleAfter, staleAmong } from '../../fleet/telemetry/metrics.ts';
import {
  type Observer,
  observeError,
  observePass,
  observeProblems,
  observeRepair,
} from '../../fleet/telemetry/observer.ts';
import { type Prometheus, tenantsText } from '../../fleet/telemetry/prometheus.ts';
import { watchCluster } from '../../fleet/watch/watch.ts';
import type { ProjectsVersion } from '../../state/projects.ts';
import { revisionOn } from '../../state/rollout.ts';
import type { Workspace } from '../../workspace/load.ts';
import { describeWarning } from '../../workspace/warnings.ts';
import { type FleetStatus, STATES } from '../status/model.ts';
import { StatusReader } from '../status/read.ts';
import { ClusterLoop, DEBOUNCE_MS } from './cluster-loop.ts';
import { FastPath } from './fast-path.ts';
import { followFolder, stampOfReferences } from './follow-folder.ts';
import { Priority } from './priority.ts';

export interface RunOptions {
  fleet: Fleet;
  /** The same with connections of its own, so that no single project waits behind a pass's requests. */
  fastFleet: Fleet;
  observer: Observer;
  /** Where the observer's measurements go. */
  prometheus: Prometheus;
  scope: Scope;
  intervalMs: number;
}

/** Other commands publish and roll back, and waves run out of time, without telling us. */
const ROLLOUT_POLL_MS = 2000;
const TENANT_STATES = STATES.filter((state) => !['down', 'stale'].includes(state));

/** Keeps a loop going for each cluster of the workspace, and knows how they are doing. */
export class Runner {
  readonly reader: StatusReader;
  readonly #options: RunOptions;
  readonly #loops = new Map<string, ClusterLoop>();
  readonly #fastPaths = new Map<string, FastPath>();
  readonly #priority = new Priority();
  readonly #leaving = new Set<Promise<unknown>>();
  readonly #problems: { folder?: string; rollout?: string; projects: string[] } = { projects: [] };
  /** The last line of each kind that `#logOnce` was given. */
  readonly #logged = new Map<string, string | undefined>();
  /** For each cluster, a text that changes whenever it is due a pass. */
  #inputs = new Map<string, string>();
  /** Changes with the folder's kubeconfigs and value files. None until the folder has been read. */
  #references?: string;
  /** Aborts to have the rollout looked at now. */
  #rolloutRest = new AbortController();
  #projectsVersion?: ProjectsVersion;
  #reading?: Promise<FleetStatus>;
  #phase: 'starting' | 'ready' | 'stopping' = 'starting';

  constructor(options: RunOptions) {
    this.#options = options;
    this.reader = new StatusReader(options.fleet, options.scope, staleAfter(options.intervalMs));
  }

  /** Returns when the signal has aborted and every pass has saved its place. */
  async run(signal: AbortSignal): Promise<void> {
    const { fleet, intervalMs } = this.#options;
    const { folder } = fleet.services;
    const following = [
      this.#followProjects(signal),
      folder && followFolder(() => this.#publishFolder(folder), intervalMs, signal),
    ];
    await this.#followRollout(signal);
    this.#phase = 'stopping';
    await Promise.all([...following, ...this.#leaving, ...this.#loops.values().map((loop) => loop.stop())]);
    await Promise.all(this.#fastPaths.values().map((fastPath) => fastPath.ended()));
  }

  /** The fast path, on each of these clusters that has a loop. Its watch then says whether a whole pass is due. */
  async provision(project: string, clusters: Iterable<string>, signal: AbortSignal): Promise<void> {
    const since = Date.now();
    const placed = new Set(clusters);
    const runs = [...this.#loops].map(async ([cluster, loop]) => {
      const fastPath = this.#fastPathOn(cluster);
      if (placed.has(cluster)) {
        await fastPath.provision(project, since, signal);
        // A cluster that was down has no watch.
        if (loop.report?.ending === 'failed') loop.wake();
      } else if (await fastPath.mayHaveTenantOf(project)) {
        // One that is no longer placed may have access to lose.
        loop.wake();
      }
    });
    const ended = Promise.all(runs);
    this.#priority.grant(ended);
    await ended;
  }

  /** Each cluster has had a first attempt. One that is down must not take the page and the metrics with it. */
  get isReady(): boolean {
    const haveTried = this.#loops.size > 0 && this.#loops.values().every(({ report }) => report);
    if (this.#phase === 'starting' && haveTried) this.#phase = 'ready';
    return this.#phase === 'ready';
  }

  async status(): Promise<FleetStatus> {
    this.#reading ??= this.reader.read().finally(() => {
      this.#reading = undefined;
    });
    const { folder = [], rollout = [], projects } = this.#problems;
    const status = await this.#reading;
    return { ...status, problems: [folder, rollout, projects, status.problems].flat() };
  }

  async metrics(): Promise<string> {
    const { observer, prometheus, intervalMs } = this.#options;
    const active = [...this.#loops.values()].filter(({ report }) => !report?.skipped);
    const stale = staleAmong(active, intervalMs, ({ checkedAt }) => checkedAt);
    observer.measure({ StaleClusters: stale.length, Crashes: 0 });
    // The counters must not go with the state. An absent gauge tells that it cannot be read.
    const { clusters = [], owners = [] } = (await this.status().catch(() => undefined)) ?? {};
    const tenants = owners.filter(({ project }) => project !== undefined);
    return (
      prometheus.text() +
      tenantsText(
        clusters.map(({ cluster }) => cluster),
        TENANT_STATES,
        tenants,
      )
    );
  }

  async #publishFolder(folder: Workspaces): Promise<Workspace | undefined> {
    const { fleet, scope } = this.#options;
    const workspace = await this.#noting('folder', async () => {
      const read = await folder.newest(true);
      await publishFolder(fleet, read, scope.cluster);
      this.#references = await stampOfReferences(read);
      return read;
    });
    this.#rolloutRest.abort();
    return workspace;
  }

  async #followRollout(signal: AbortSignal): Promise<void> {
    do {
      this.#rolloutRest = new AbortController();
      await this.#noting('rollout', () => this.#moveRolloutOn());
      await delay(ROLLOUT_POLL_MS, AbortSignal.any([signal, this.#rolloutRest.signal]));
    } while (!signal.aborted);
  }

  /** Lets in the clusters whose turn it is, and wakes those whose revision has changed. */
  async #moveRolloutOn(): Promise<void> {
    const { fleet, scope } = this.#options;
    if (fleet.services.folder && this.#references === undefined) return;
    const rollout = await advanceRollout(fleet);
    if (!rollout) return;
    const { config, digest: revision } = await fleet.services.revisions.get(rollout.current.revision);
    const stopped = rollout.stopped && `the rollout has stopped: ${rollout.stopped}`;
    this.#logOnce('revision', 'INFO', 'workspace read', { revision });
    this.#logOnce('held', 'WARN', rollout.setAside ? whyHeld(rollout, '') : stopped, { revision });
    const inputs = Object.entries(config.clusters)
      .filter(([name]) => name === (scope.cluster ?? name))
      .map(([name, { paused }]) => [name, `${revisionOn(rollout, name)} ${paused} ${this.#references}`] as const);
    this.#adjustLoops(new Map(inputs));
  }

  #adjustLoops(inputs: Map<string, string>): void {
    const { observer, prometheus } = this.#options;
    for (const [cluster, loop] of this.#loops) {
      if (inputs.has(cluster)) continue;
      observer.log('INFO', 'the cluster has left the workspace, and keeps what it has', { cluster });
      this.#loops.delete(cluster);
      const leaving: Promise<unknown> = loop.stop().then(() => {
        prometheus.forget(cluster);
        this.#leaving.delete(leaving);
      });
      this.#leaving.add(leaving);
    }
    for (const [cluster, input] of inputs) {
      if (!this.#loops.has(cluster)) this.#loops.set(cluster, this.#startLoop(cluster));
      else if (input !== this.#inputs.get(cluster)) this.#loops.get(cluster)?.wake();
    }
    this.#inputs = inputs;
  }

  async #followProjects(signal: AbortSignal): Promise<void> {
    const { fleet, observer, scope, intervalMs } = this.#options;
    do {
      try {
        this.#projectsVersion = undefined;
        // Only a stack's table limits, and bills, what is read.
        if (fleet.services.stage) this.#projectsVersion = await fleet.projects.versionAt(new Date().toISOString());
        const { changed, problems, warnings } = await refreshProjects(fleet, await fleet.services.workspaces.newest());
        this.#problems.projects = problems;
        observeProblems(observer, problems);
        this.#logOnce('projects', 'WARN', warnings.map(describeWarning).join('\n'));
        const due = changed.filter((project) => project === (scope.project ?? project));
        // The fast path knows no domains.
        if (scope.domain === undefined && due.length <= MOST_PROVISIONED)
          for (const project of due) void this.provision(project, this.#loops.keys(), signal);
        else if (due.length > 0) for (const loop of this.#loops.values()) loop.wake();
      } catch (error) {
        observeError(observer, error);
      }
    } while (await delay(intervalMs, signal));
  }

  #startLoop(cluster: string): ClusterLoop {
    const { fleet, observer, scope, intervalMs } = this.#options;
    const onRepair = (report: ClusterReport, project: string): void =>
      observeRepair(observer.about({ cluster, project }), report);
    const { provisions } = this.#fastPathOn(cluster);
    return new ClusterLoop(
      {
        pass: (signal) => this.#pass(cluster, signal),
        watch: (report, rest, signal) =>
          watchCluster(fleet, report, rest, { scope, signal, restMs: DEBOUNCE_MS, onRepair, provisions }),
        onCrash: (error) => observeError(observer.about({ cluster }), error),
      },
      intervalMs,
    );
  }

  #fastPathOn(cluster: string): FastPath {
    const { fastFleet, observer } = this.#options;
    return once(this.#fastPaths, cluster, () => new FastPath(fastFleet, cluster, observer.about({ cluster })));
  }

  async #pass(cluster: string, signal: AbortSignal): Promise<ClusterReport> {
    const { fleet, scope } = this.#options;
    const observer = this.#options.observer.about({ cluster });
    const fastPath = this.#fastPathOn(cluster);
    await fastPath.lull(signal);
    fastPath.provisions.forgetEnded();
    const onBusy = (): void => observer.log('INFO', 'waiting for another pass to end');
    const giveWay = (): Promise<void> => this.#priority.giveWay();
    const options = { scope, signal, onBusy, giveWay, projectsVersion: this.#projectsVersion, goesOn: true };
    const report = await reconcileCluster(fleet, cluster, options);
    observePass(observer, report);
    this.#rolloutRest.abort();
    return report;
  }

  /** What `work` throws stays on the page until it next succeeds. */
  async #noting<Result>(subject: 'folder' | 'rollout', work: () => Promise<Result>): Promise<Result | undefined> {
    let problem: string | undefined;
    const result = await work().catch((error): undefined => {
      problem = `cannot read the workspace, so the last good one stays in use: ${messageOf(error)}`;
    });
    if (!problem && this.#problems[subject]) this.#logged.delete('revision');
    this.#problems[subject] = problem;
    this.#logOnce(subject, 'ERROR', problem);
    return result;
  }

  /** What is polled for would otherwise be logged at every poll. */
  #logOnce(kind: string, level: Level, message: string | undefined, fields?: object): void {
    const line = JSON.stringify([message, fields]);
    if (message && line !== this.#logged.get(kind)) this.#options.observer.log(level, message, fields);
    this.#logged.set(kind, line);
  }
}
