import pLimit from 'p-limit';
import { InputError } from '../../base/errors.ts';
import { clusterIn, type Fleet } from '../../fleet/fleet.ts';
import { confirm, holdingsOf, isInForce } from '../../fleet/projects/deletion.ts';
import { projectsOf } from '../../fleet/projects/projects.ts';
import { provisionProject } from '../../fleet/reconcile.ts';
import { CLUSTERS_AT_ONCE } from '../../fleet/sync.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';
import { type Cause, versionAfter } from '../../state/projects.ts';
import { suggestion } from '../../workspace/issues.ts';
import type { Workspace } from '../../workspace/load.ts';
import { type Project, parseOutsideProject } from '../../workspace/project.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openFleet, stopSignal } from '../open-fleet.ts';
import { print, printJson, table } from '../output/print.ts';
import { concluded, totalsOf } from '../output/totals.ts';
import { type Settings, withSettings } from '../project-settings.ts';
import { syncWithProgress } from './sync.ts';

type ChangeCall = Call & Settings & { cluster?: string };

const ORIGINS = { workspace: 'workspace', table: 'command or event', flyte: 'Flyte' };

export async function add(call: ChangeCall, id: string): Promise<ExitStatus> {
  await using fleet = await openFleet(call);
  const { workspace, stored } = await lookUp(fleet, id);
  const clusters = clustersFor(workspace, call);
  const kept = stored && !stored.deleted ? stored : { id };
  await store(fleet, parseOutsideProject(withSettings(kept, call), workspace.config), stored, 'created');
  if (!call.json)
    print(
      kept === stored ? `Added project ${id} again, with the labels and values that it had.` : `Added project ${id}.`,
    );
  return await provision(call, fleet, clusters, id);
}

export async function set(call: ChangeCall, id: string): Promise<ExitStatus> {
  await using fleet = await openFleet(call);
  const { workspace, stored } = await lookUp(fleet, id);
  const clusters = clustersFor(workspace, call);
  if (!stored || stored.archived) {
    throw new InputError(
      `project ${id} ${stored && !stored.deleted ? 'is archived' : 'does not exist'}; use "kubestamp project add"`,
    );
  }
  await store(fleet, parseOutsideProject(withSettings(stored, call), workspace.config), stored, 'updated');
  if (!call.json) print(`Changed project ${id}.`);
  return await provision(call, fleet, clusters, id);
}

export async function archive(call: Call, id: string): Promise<ExitStatus> {
  await using fleet = await openFleet(call);
  const { stored } = await lookUp(fleet, id);
  if (!stored || stored.deleted)
    throw new InputError(`project ${id} does not exist; "kubestamp project list" shows those that do`);
  await store(fleet, { ...stored, archived: true }, stored, 'archived');
  if (call.json) printJson({ id, archived: true });
  else print(`Project ${id} is archived. Its objects stay; "kubestamp project delete ${id}" removes them.`);
  return EXIT.done;
}

/** Also for a project that was taken out of the workspace, of which only its objects are left. */
export async function remove(call: Call & { deleteNamespaces?: boolean }, id: string): Promise<ExitStatus> {
  await using fleet = await openFleet(call);
  const { workspace, stored } = await lookUp(fleet, id, { evenFromFlyte: true });
  if (stored?.origin === 'flyte' && workspace.config.flyte && !stored.archived) {
    throw new InputError(`project ${id} is active in Flyte; archive it there first`);
  }
  const holdings = await pLimit(CLUSTERS_AT_ONCE).map(clustersFor(workspace, {}), (cluster) =>
    holdingsOf(fleet, workspace, cluster, id),
  );
  const unseen = holdings.flatMap(({ cluster, isSeen }) => (isSeen ? [] : cluster));
  if (!stored && holdings.every(({ uids }) => uids.length === 0))
    throw await unknownProject(fleet, workspace, id, unseen);
  const deleted = await confirm(fleet, id, versionAfter(stored), holdings, call.deleteNamespaces ?? false);
  await store(fleet, { ...parseOutsideProject({ id }, workspace.config), archived: true, deleted }, stored, 'deleted');
  const warnings = unseen.map(
    (cluster) =>
      `${cluster} could not be asked, so there only the objects on record will go; delete the project again once it answers`,
  );
  const totals = totalsOf(await syncWithProgress(fleet, { scope: { project: id } }), [], warnings);
  return concluded(call, totals);
}

export async function list(call: Call): Promise<ExitStatus> {
  await using fleet = await openFleet(call, { readOnly: true });
  const workspace = await fleet.services.workspaces.newest();
  const all = await projectsOf(fleet, workspace);
  const clusters = all.some(({ deleted }) => deleted?.at) ? clustersFor(workspace, {}) : [];
  const pending = await pLimit(CLUSTERS_AT_ONCE).map(clusters, async (cluster) =>
    (await fleet.confirmations.list(cluster))
      .filter((each) => isInForce(each, all))
      .map(({ project }) => ({ project, cluster })),
  );
  const unfinished = Map.groupBy(pending.flat(), ({ project }) => project);
  const projects = all
    .filter(({ id, deleted }) => !deleted || unfinished.has(id))
    .map(({ id, origin, archived, labels, deleted }) => {
      const deleting = deleted && {
        namespaces: deleted.namespaces,
        clusters: unfinished.get(id)?.map(({ cluster }) => cluster),
      };
      return { id, origin, archived, labels, deleting };
    });
  const rows = projects.map(({ id, origin, archived, labels, deleting }) => {
    const pairs = Object.entries(labels).map((pair) => pair.join('='));
    const going =
      deleting && `deleting${deleting.namespaces ? ' with its namespaces' : ''} on ${deleting.clusters?.join(', ')}`;
    return [id, ORIGINS[origin], going ?? (archived ? 'archived' : 'active'), pairs.join(',')];
  });
  if (call.json) printJson(projects);
  else print(table([['PROJECT', 'FROM', 'STATE', 'LABELS'], ...rows]).join('\n'));
  return EXIT.done;
}

async function lookUp(
  fleet: Fleet,
  id: string,
  { evenFromFlyte = false } = {},
): Promise<{ workspace: Workspace; stored?: Project }> {
  const workspace = await fleet.services.workspaces.newest();
  const { config } = workspace;
  parseOutsideProject({ id }, config);
  if (config.projects[id])
    throw new InputError(`project ${id} is in kubestamp.yaml; change it there, or take it out first`);
  const stored = await fleet.projects.get(id);
  if (stored?.origin === 'flyte' && config.flyte && !evenFromFlyte)
    throw new InputError(`project ${id} comes from Flyte; change it there`);
  return { workspace, stored };
}

/** A mistyped id must not look like a deletion. */
async function unknownProject(fleet: Fleet, workspace: Workspace, id: string, unseen: string[]): Promise<InputError> {
  const listed = (await projectsOf(fleet, workspace)).flatMap((each) => (each.deleted ? [] : each.id));
  const recorded = clustersFor(workspace, {})
    .flatMap((cluster) => fleet.ledgerOf(cluster).summaries)
    .flatMap(({ owner }) => tenantOf(owner)?.project ?? []);
  const caveat = unseen.length > 0 ? ` (${unseen.join(', ')} could not be asked)` : '';
  return new InputError(
    `no project "${id}", and no object of one${caveat}${suggestion(id, [...new Set([...listed, ...recorded])])}`,
  );
}

function clustersFor(workspace: Workspace, { cluster }: { cluster?: string }): string[] {
  if (cluster === undefined) return Object.keys(workspace.config.clusters);
  clusterIn(workspace, cluster);
  return [cluster];
}

async function store(
  fleet: Fleet,
  project: Omit<Project, 'origin'>,
  before: Project | undefined,
  cause: Cause,
): Promise<void> {
  const isStored = await fleet.projects.put({ ...project, origin: 'table', version: versionAfter(before) }, cause);
  if (!isStored) throw new Error(`someone else has just changed project ${project.id}; look at it, and try again`);
}

async function provision(call: Call, fleet: Fleet, clusters: string[], id: string): Promise<ExitStatus> {
  const signal = stopSignal();
  const reports = await pLimit(CLUSTERS_AT_ONCE).map(clusters, (cluster) =>
    provisionProject(fleet, cluster, id, signal),
  );
  return concluded(call, totalsOf(reports));
}
