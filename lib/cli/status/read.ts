import pLimit from 'p-limit';
import { once } from '../../base/memo.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { mergeProjects, storedProjects } from '../../fleet/projects/projects.ts';
import { advanced, isPublished, published } from '../../fleet/rollout/rules.ts';
import { whyHeld } from '../../fleet/rollout/stop.ts';
import { progressOf } from '../../fleet/rollout/waves.ts';
import { ownerFilterOf, type Scope } from '../../fleet/scope.ts';
import { workspaceSources } from '../../fleet/sources.ts';
import { staleAfter } from '../../fleet/telemetry/metrics.ts';
import { Redactor } from '../../kube/redactor.ts';
import { Ledger } from '../../state/ledger.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Project } from '../../workspace/project.ts';
import { causeOf } from './causes.ts';
import { type FleetStatus, type OwnerRow, type State, stateCountsOf, worstFirst } from './model.ts';
import { rowsOf } from './rows.ts';

const READS_AT_ONCE = 16;
const MOST_DRIFTS = 500;
const NEED_ATTENTION: State[] = ['failed', 'waiting', 'drifted'];

/** Reads the fleet's status from the table. It asks no cluster, and writes nothing. */
export class StatusReader {
  readonly #fleet: Fleet;
  readonly #scope: Scope;
  readonly #staleAfterMs: number;
  /** Not the fleet's own, which a pass may be using. */
  readonly #ledgers = new Map<string, Ledger>();

  constructor(fleet: Fleet, scope: Scope = {}, staleAfterMs = staleAfter(fleet.services.tickMs)) {
    this.#fleet = fleet;
    this.#scope = scope;
    this.#staleAfterMs = staleAfterMs;
  }

  /** One call at a time. */
  async read(now = Date.now()): Promise<FleetStatus> {
    const { services, statuses } = this.#fleet;
    const [workspace, stored, listed, recorded] = await Promise.all([
      services.workspaces.newest(),
      storedProjects(this.#fleet, this.#scope.project),
      statuses.list(),
      this.#fleet.rollout.get(),
    ]);
    const { config } = workspace;
    const revision = ((await services.folder?.newest()) ?? workspace).digest;
    // An edit that no sync has published yet is a rollout that has reached nobody.
    const begun = recorded && isPublished(recorded, revision) ? recorded : published(recorded, workspace, listed, now);
    const rollout = { ...begun, stopped: advanced(begun, config, listed, now).stopped };
    const statusOf = new Map(listed.map((status) => [status.cluster, status]));
    const inScope = ownerFilterOf(this.#scope) ?? (() => true);
    const clusters = Object.entries(config.clusters).filter(([name]) => name === (this.#scope.cluster ?? name));

    const parts = await pLimit(READS_AT_ONCE).map(clusters, async ([cluster, { paused }]) => {
      const ledger = once(this.#ledgers, cluster, () => new Ledger(services.table, cluster));
      const [expected] = await Promise.all([this.#ownersOn(cluster, workspace, stored), ledger.load()]);
      const summaries = ledger.summaries.filter(({ owner }) => inScope(owner));
      const status = statusOf.get(cluster);
      // To wait for its turn is no trouble, while the rollout goes on.
      const held = rollout.stopped || rollout.setAside ? whyHeld(rollout, cluster) : undefined;
      const hold = held ? { message: held, since: rollout.current.at } : undefined;
      return rowsOf(
        { cluster, paused, revision, status, hold, summaries, expected: expected.filter(inScope) },
        { now, staleAfterMs: this.#staleAfterMs },
      );
    });
    const owners = withCauses(parts.flatMap((part) => part.owners).sort(byUrgency));
    const drifts = parts.flatMap((part) => part.drifts).sort((a, b) => b.at - a.at);
    return {
      name: config.name,
      stage: services.stage,
      revision,
      at: now,
      domains: Object.keys(config.domains),
      problems: [],
      warnings: parts.flatMap((part) => part.warnings),
      counts: stateCountsOf(owners),
      clusters: parts.map(({ row }) => row).sort(worstFirst),
      owners,
      rollout: config.rollout.length > 0 ? progressOf(rollout, config, listed) : undefined,
      contested: parts.flatMap((part) => part.contested),
      drifts: drifts.slice(0, MOST_DRIFTS),
      additions: parts.flatMap((part) => part.additions),
      orphans: clusters.flatMap(([cluster]) =>
        (statusOf.get(cluster)?.orphans ?? []).filter(({ owner }) => inScope(owner)).map((o) => ({ cluster, ...o })),
      ),
    };
  }

  async #ownersOn(cluster: string, workspace: Workspace, stored: Project[]): Promise<string[]> {
    const projects = mergeProjects(workspace, stored, this.#scope.project);
    const context = { fleet: this.#fleet, workspace, cluster, projects, redactor: new Redactor(), readOnly: true };
    const owners = await Promise.all(workspaceSources(context).map((source) => source.owners()));
    return owners.flat().map(({ id }) => id);
  }
}

function byUrgency(a: OwnerRow, b: OwnerRow): number {
  return worstFirst(a, b) || (a.owner === b.owner ? 0 : a.owner < b.owner ? -1 : 1);
}

function withCauses(rows: OwnerRow[]): OwnerRow[] {
  const causes = new Map<string, number>();
  return rows.map((row) => {
    if (!NEED_ATTENTION.includes(row.state)) return row;
    const key = causeOf(row);
    const cause = causes.get(key) ?? causes.size;
    causes.set(key, cause);
    return { ...row, cause };
  });
}
