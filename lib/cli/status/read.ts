import pLimit from 'p-limit';
import { StateError } from '../../base/errors.ts';
import { compareText } from '../../base/lists.ts';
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
import { mismatch } from '../../sources/profiles/match.ts';
import { filledFor } from '../../sources/profiles/namespaces.ts';
import type { TenantName } from '../../sources/profiles/owner-id.ts';
import { Ledger } from '../../state/ledger.ts';
import { covers } from '../../state/pauses.ts';
import type { ResourceSummary } from '../../state/summary.ts';
import type { Subject } from '../../workspace/layers.ts';
import type { Workspace } from '../../workspace/load.ts';
import type { Project } from '../../workspace/project.ts';
import { idleProjects } from '../../workspace/project-warnings.ts';
import { describeWarning } from '../../workspace/warnings.ts';
import { abridged } from '../output/print.ts';
import { ownersBehind } from './behind.ts';
import { causeNumbers } from './causes.ts';
import { type FleetStatus, type OwnerRow, type ProjectDetail, type State, stateCountsOf, worstFirst } from './model.ts';
import { removedRowsOf, rowsOf, type Wanted } from './rows.ts';

const READS_AT_ONCE = 16;
const MOST_DRIFTS = 500;
const MOST_PROBLEMS = 20;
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
    const [fleet, scope] = [this.#fleet, this.#scope];
    const { services } = fleet;
    const damage: string[] = [];
    const [workspace, stored, listed, recorded, identities, pauses] = await Promise.all([
      services.workspaces.newest(),
      storedProjects(fleet, scope.project),
      fleet.statuses.list(),
      fleet.rollout.get(),
      fleet.identities.get(),
      fleet.pauses.list().catch((error) => {
        if (!(error instanceof StateError)) throw error;
        damage.push(`cannot tell what is paused: ${error.message}`);
        return [];
      }),
    ]);
    const { config } = workspace;
    const projects = mergeProjects(workspace, stored, scope.project);
    const newest = (await services.folder?.newest()) ?? workspace;
    const revision = newest.digest;
    // An edit that no sync has published yet is a rollout that has reached nobody.
    const begun = recorded && isPublished(recorded, revision) ? recorded : published(recorded, workspace, listed, now);
    const rollout = { ...begun, stopped: advanced(begun, config, listed, now).stopped };
    const statusOf = new Map(listed.map((status) => [status.cluster, status]));
    const inScope = ownerFilterOf(scope) ?? (() => true);
    const among = (all: object): string[] => Object.keys(all).filter((name) => name === (scope.cluster ?? name));
    const limit = pLimit(READS_AT_ONCE);
    const behind = new Map<string | undefined, ReturnType<typeof ownersBehind>>();

    const parts = await limit.map(among(config.clusters), async (cluster) => {
      const applied = statusOf.get(cluster)?.revision;
      const [wanted, summaries, isBehind] = await Promise.all([
        this.#wantedOn(cluster, workspace, projects),
        this.#summariesOn(cluster),
        once(behind, applied, () => ownersBehind(fleet, newest, applied)),
      ]);
      // To wait for its turn is no trouble, while the rollout goes on.
      const held = rollout.stopped || rollout.setAside ? whyHeld(rollout, cluster) : undefined;
      const hold = held ? { message: held, since: rollout.current.at } : undefined;
      const paused = config.clusters[cluster]?.paused;
      return rowsOf(
        { cluster, paused, pauses, revision, status: statusOf.get(cluster), hold, summaries, wanted, isBehind },
        { now, staleAfterMs: this.#staleAfterMs },
      );
    });
    // A renamed cluster has taken its identity along, so its old name is not among these.
    const removed = await limit.map(
      among(identities).filter((cluster) => !config.clusters[cluster]),
      async (cluster) => removedRowsOf(cluster, statusOf.get(cluster), await this.#summariesOn(cluster)),
    );
    const numbered = causeNumbers();
    const owners = [...parts, ...removed]
      .flatMap((part) => part.owners)
      .sort(byUrgency)
      .map((row) => (NEED_ATTENTION.includes(row.state) ? { ...row, cause: numbered(row) } : row));
    const clusters = parts.map(({ row }) =>
      row.message ? { ...row, cause: numbered({ ...row, state: row.held ? 'behind' : row.state }) } : row,
    );
    const drifts = parts.flatMap((part) => part.drifts).sort((a, b) => b.at - a.at);
    return {
      name: config.name,
      stage: services.stage,
      revision,
      at: now,
      domains: Object.keys(config.domains),
      problems: [...damage, ...(scope.project ? [] : workspace.projectFiles.misnamed), ...problemsOf(projects, owners)],
      warnings: [
        ...idleProjects(
          workspace,
          projects.filter(({ deleted }) => !deleted),
        ).map(describeWarning),
        ...parts.flatMap((part) => part.warnings),
      ],
      counts: stateCountsOf(owners),
      clusters: clusters.sort(worstFirst),
      removedClusters: removed.filter((part) => part.owners.length > 0).map(({ row }) => row),
      owners,
      pauses: pauses.filter((pause) => covers(scope, { ...scope, ...pause })),
      rollout: config.rollout.length > 0 ? progressOf(rollout, config, listed) : undefined,
      contested: parts.flatMap((part) => part.contested),
      drifts: drifts.slice(0, MOST_DRIFTS),
      additions: parts.flatMap((part) => part.additions),
      orphans: among(config.clusters).flatMap((cluster) =>
        (statusOf.get(cluster)?.orphans ?? []).filter(({ owner }) => inScope(owner)).map((o) => ({ cluster, ...o })),
      ),
    };
  }

  /** For the page, which alone needs this code. */
  async details(ids: string[]): Promise<ProjectDetail[]> {
    const { detailsOf } = await import('./details.ts');
    return detailsOf(this.#fleet, ids, this.#scope);
  }

  async #summariesOn(cluster: string): Promise<ResourceSummary[]> {
    const ledger = once(this.#ledgers, cluster, () => new Ledger(this.#fleet.services.table, cluster));
    await ledger.load();
    const inScope = ownerFilterOf(this.#scope);
    return ledger.summaries.filter(({ owner }) => inScope?.(owner) ?? true);
  }

  async #wantedOn(cluster: string, workspace: Workspace, projects: Project[]): Promise<Wanted> {
    const context = { fleet: this.#fleet, workspace, cluster, projects, redactor: new Redactor(), readOnly: true };
    const sources = workspaceSources(context);
    const owners = (await Promise.all(sources.map((source) => source.owners()))).flat();
    const inScope = ownerFilterOf(this.#scope);
    const byId = new Map(projects.map((project) => [project.id, project]));
    const subjectOf = ({ project: id, domain }: TenantName): Subject | undefined => {
      const project = byId.get(id);
      return project && project.problem === undefined
        ? { config: workspace.config, cluster, tenant: { project, domain } }
        : undefined;
    };
    return {
      versions: new Map(owners.filter(({ id }) => inScope?.(id) ?? true).map(({ id, version }) => [id, version])),
      retentionOf: (owner) => sources.find(({ name }) => name === 'tenant')?.retentionOf(owner),
      isSelected(tenant) {
        const subject = subjectOf(tenant);
        return (
          !subject || workspace.profiles.some((profile) => profile.per === 'tenant' && !mismatch(profile, subject))
        );
      },
      namespaceOf(tenant) {
        const subject = subjectOf(tenant);
        return subject && filledFor(subject, workspace, workspace.namespace)?.text;
      },
    };
  }
}

function byUrgency(a: OwnerRow, b: OwnerRow): number {
  return worstFirst(a, b) || compareText(a.owner, b.owner);
}

/** Those that no tenant tells of, because no pass has met them yet or the project has no tenant. */
function problemsOf(projects: Project[], owners: OwnerRow[]): string[] {
  const told = new Set(owners.flatMap(({ state, project }) => (state === 'failed' ? [project] : [])));
  const untold = projects.filter(({ id, archived, deleted }) => !archived && !deleted && !told.has(id));
  return abridged(
    untold.flatMap(({ problem }) => problem ?? []),
    MOST_PROBLEMS,
    'narrow with --project',
  );
}
