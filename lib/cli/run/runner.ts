import { messageOf } from '../../base/errors.ts';
import { pause } from '../../base/pause.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { refreshProjects } from '../../fleet/projects/sources.ts';
import { type ClusterReport, provisionProject } from '../../fleet/reconcile.ts';
import { MOST_PROVISIONED } from '../../fleet/requests.ts';
import { isTroubled } from '../../fleet/rollout/health.ts';
import { advanceRollout } from '../../fleet/rollout/rollout.ts';
import type { Scope } from '../../fleet/scope.ts';
import { staleAfter } from '../../fleet/staleness.ts';
import { syncInTurn } from '../../fleet/sync.ts';
import { type Log, logReport } from '../../fleet/telemetry/log.ts';
import { measurementsOf } from '../../fleet/telemetry/metrics.ts';
import { Prometheus } from '../../fleet/telemetry/prometheus.ts';
import { watchCluster } from '../../fleet/watch/watch.ts';
import type { FleetStatus } from '../status/model.ts';
import { StatusReader } from '../status/read.ts';
import { ClusterLoop } from './cluster-loop.ts';
import { followWorkspace } from './follow-workspace.ts';
import { Turns } from './turns.ts';

export interface RunOptions {
  fleet: Fleet;
  log: Log;
  scope: Scope;
  intervalMs: number;
}

/** Keeps a loop going for each cluster of the workspace, and knows how they are doing. */
export class Runner {
  readonly #options: RunOptions;
  readonly #staleAfterMs: number;
  readonly #reader: StatusReader;
  readonly #prometheus = new Prometheus();
  readonly #turns = new Turns();
  readonly #loops = new Map<string, ClusterLoop>();
  readonly #leaving = new Set<Promise<unknown>>();
  /** Clusters that wait for their turn in the rollout. */
  readonly #held = new Set<string>();
  #inputs = new Map<string, string>();
  #problems: { workspace?: string; projects: string[] } = { projects: [] };
  #reading?: Promise<FleetStatus>;
  #phase: 'starting' | 'ready' | 'stopping' = 'starting';

  constructor(options: RunOptions) {
    this.#options = options;
    this.#staleAfterMs = staleAfter(options.intervalMs);
    this.#reader = new StatusReader(options.fleet, options.scope, this.#staleAfterMs);
  }

  /** Returns when the signal has aborted and every pass has saved its place. */
  async run(signal: AbortSignal): Promise<void> {
    const refreshing = this.#followProjects(signal);
    await this.#followWorkspace(signal);
    this.#phase = 'stopping';
    await Promise.all([refreshing, ...this.#leaving, ...this.#loops.values().map((loop) => loop.stop())]);
  }

  /** Each cluster has had a first attempt. One that is down must not take the page and the metrics with it. */
  get isReady(): boolean {
    const haveTried = this.#loops.size > 0 && this.#loops.values().every(({ report }) => report);
    if (this.#phase === 'starting' && haveTried) this.#phase = 'ready';
    return this.#phase === 'ready';
  }

  async status(): Promise<FleetStatus> {
    this.#reading ??= this.#reader.read().finally(() => {
      this.#reading = undefined;
    });
    const { workspace, projects } = this.#problems;
    return { ...(await this.#reading), problems: workspace ? [workspace, ...projects] : projects };
  }

  metrics(): string {
    const stale = [...this.#loops.values()].filter(
      ({ report, checkedAt }) => report?.skipped !== 'paused' && Date.now() - checkedAt > this.#staleAfterMs,
    );
    this.#prometheus.record({ StaleClusters: stale.length, Crashes: 0 });
    return this.#prometheus.text();
  }

  async #followWorkspace(signal: AbortSignal): Promise<void> {
    const { fleet, log, intervalMs } = this.#options;
    let revision: string | undefined;
    for await (const reading of followWorkspace(fleet, intervalMs, signal)) {
      const before = this.#problems.workspace;
      if ('problem' in reading) {
        this.#problems.workspace = `cannot read the workspace, so the last good one stays in use: ${reading.problem}`;
        if (this.#problems.workspace !== before) log('ERROR', this.#problems.workspace, { revision });
        continue;
      }
      this.#problems.workspace = undefined;
      const { digest } = reading.workspace;
      if (before || digest !== revision) log('INFO', 'workspace read', { revision: digest });
      revision = digest;
      this.#adjustLoops(reading.inputs);
    }
  }

  #adjustLoops(inputs: Map<string, string>): void {
    const { log, scope } = this.#options;
    for (const [cluster, loop] of this.#loops) {
      if (inputs.has(cluster)) continue;
      log('INFO', 'the cluster has left the workspace, and keeps what it has', { cluster });
      this.#loops.delete(cluster);
      const leaving: Promise<unknown> = loop.stop().then(() => {
        this.#prometheus.forget(cluster);
        this.#leaving.delete(leaving);
      });
      this.#leaving.add(leaving);
    }
    for (const [cluster, input] of inputs) {
      if (cluster !== (scope.cluster ?? cluster)) continue;
      if (!this.#loops.has(cluster)) this.#loops.set(cluster, this.#startLoop(cluster));
      else if (input !== this.#inputs.get(cluster)) this.#loops.get(cluster)?.wake();
    }
    this.#inputs = inputs;
  }

  async #followProjects(signal: AbortSignal): Promise<void> {
    const { fleet, log, scope, intervalMs } = this.#options;
    do {
      try {
        const { changed, problems } = await refreshProjects(fleet, await fleet.services.workspaces.newest());
        this.#problems.projects = problems;
        for (const problem of problems) log('ERROR', problem);
        const due = changed.filter((project) => project === (scope.project ?? project));
        if (due.length > 0) for (const loop of this.#loops.values()) loop.wake(due);
      } catch (error) {
        this.#crashed(error);
      }
    } while (await pause(intervalMs, signal));
  }

  #startLoop(cluster: string): ClusterLoop {
    const { fleet, intervalMs } = this.#options;
    return new ClusterLoop(
      {
        pass: (projects, signal) => this.#pass(cluster, projects, signal),
        watch: (report, signal) => watchCluster(fleet, report, signal),
        onCrash: (error) => this.#crashed(error, cluster),
      },
      intervalMs,
    );
  }

  async #pass(cluster: string, projects: string[], signal: AbortSignal): Promise<ClusterReport> {
    const { fleet, log, scope } = this.#options;
    // The fast path knows neither waves nor domains.
    for (const project of scope.domain === undefined && projects.length <= MOST_PROVISIONED ? projects : []) {
      if (!(await this.#askForTurn(cluster))) await this.#provision(cluster, project, signal);
    }

    const stop = await this.#askForTurn(cluster);
    const onBusy = (): void => log('INFO', 'waiting for another pass to end', { cluster });
    const report = await syncInTurn(fleet, cluster, stop, { scope, signal, onBusy });
    if (stop && report.skipped) {
      log('WARN', `its drift is not repaired while it waits for its turn in the rollout: ${stop}`, { cluster });
    } else this.#tell(report);
    if (this.#turns.record(report)) for (const each of this.#held) this.#loops.get(each)?.wake();
    if (fleet.services.revisions) await advanceRollout(fleet).catch((error) => this.#crashed(error, cluster));
    return report;
  }

  /** Why the cluster may not have the newest revision yet. Ask before each pass: the workspace can change at any time. */
  async #askForTurn(cluster: string): Promise<string | undefined> {
    const { fleet, scope } = this.#options;
    if (fleet.services.revisions || scope.cluster !== undefined) return undefined;
    const stop = this.#turns.admit(cluster, await fleet.services.workspaces.newest());
    if (stop) this.#held.add(cluster);
    else this.#held.delete(cluster);
    return stop;
  }

  async #provision(cluster: string, project: string, signal: AbortSignal): Promise<void> {
    const { fleet } = this.#options;
    const report = await provisionProject(fleet, cluster, project, signal);
    this.#tell(report);
    const isReady = report.ending === 'complete' && report.owners.length > 0 && !report.owners.some(isTroubled);
    const stored = isReady ? await fleet.projects.get(project) : undefined;
    if (stored) this.#prometheus.record({ EventToReady: Math.max(0, Date.now() - stored.version) }, cluster);
  }

  #tell(report: ClusterReport): void {
    logReport(this.#options.log, report);
    this.#prometheus.record(measurementsOf(report), report.cluster);
  }

  #crashed(error: unknown, cluster?: string): void {
    this.#options.log('ERROR', messageOf(error), { cluster });
    this.#prometheus.record({ Crashes: 1 });
  }
}
