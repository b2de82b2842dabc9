import { namesOf } from '../status/causes.ts';
import type { DriftRow, FleetStatus } from '../status/model.ts';
import { ago, tally, whoDidWhat } from '../status/wording.ts';
import { abridged, plural, table } from './print.ts';

const MOST_ROWS = 10;
const MOST_OWNERS = 60;
const MOST_NAMED = 3;
const ADVICE = 'narrow with --cluster, --project or --domain, or use --json';

export function statusAsText(status: FleetStatus): string[] {
  const { name, stage, revision, at, contested, drifts, additions, orphans } = status;
  const title = `${name}${stage ? ` (stage ${stage})` : ''}, revision ${revision.slice(0, 12)}`;
  const driftCells = (drift: DriftRow): string[] => [
    ago(drift.at, at),
    drift.cluster,
    drift.handling,
    `${drift.object}: ${whoDidWhat(drift)}`,
  ];
  return [
    `${title}: ${headline(status)}`,
    ...section('Needs attention', abridged(troubles(status), 2 * MOST_ROWS, ADVICE)),
    ...section('Warnings', abridged(status.warnings, MOST_ROWS, ADVICE)),
    ...section('Clusters', clusterLines(status)),
    ...rolloutLines(status.rollout),
    ...section('Tenants, profiles and controllers', ownerLines(status)),
    ...listing('Contested: others keep changing these', contested.map(driftCells)),
    ...listing('Recent drift', drifts.map(driftCells)),
    ...listing(
      'Added by others, and left',
      additions.map(({ cluster, object, fields }) => [cluster, `${object}: ${fields.join(', ')}`]),
    ),
    ...listing(
      'Orphans: no longer wanted, but kept',
      orphans.map(({ cluster, object, reason }) => [cluster, `${object}: ${reason}`]),
    ),
  ];
}

function headline({ clusters, counts }: FleetStatus): string {
  if (clusters.length === 0) return 'there is no cluster';
  const behind = clusters.filter(({ state }) => state === 'behind').length;
  if (behind === clusters.length) return 'every cluster is behind, and is not on this revision';
  return (behind > 0 ? `${plural(behind, 'cluster')} behind; ` : '') + (tally(counts) || 'there is no tenant');
}

function troubles({ clusters, owners, at }: FleetStatus): string[] {
  const entry = (state: string, subject: string, since?: number, message?: string): string =>
    [`${state}: ${subject}, since ${ago(since, at)}`, ...(message?.split('\n') ?? [])].join('\n    ');
  const causes = Map.groupBy(
    owners.filter(({ cause }) => cause !== undefined),
    ({ cause }) => cause,
  );
  return [
    ...clusters.flatMap(({ cluster, state, since, message }) =>
      message ? [entry(state, `cluster ${cluster}`, since, message)] : [],
    ),
    ...[...causes.values()].flatMap((rows) => {
      const since = rows.reduce((earliest, row) => Math.min(earliest, row.since ?? at), at);
      return rows.slice(0, 1).map(({ state, message }) => entry(state, namesOf(rows), since, message));
    }),
  ];
}

function clusterLines({ clusters, at }: FleetStatus): string[] {
  const rows = clusters.map(({ cluster, state, checkedAt, revision, counts, orphanCount }) => [
    cluster,
    state,
    ago(checkedAt, at),
    revision?.slice(0, 12) ?? '-',
    tally(counts) + (orphanCount > 0 ? `; ${plural(orphanCount, 'orphan')}` : ''),
  ]);
  return headed(['CLUSTER', 'STATE', 'CHECKED', 'REVISION', 'OWNERS'], rows);
}

/** In a large fleet, those that are in sync or were told of above are only counted. */
function ownerLines({ owners, at }: FleetStatus): string[] {
  const listed =
    owners.length <= MOST_OWNERS
      ? owners
      : owners.filter(({ state, cause }) => cause === undefined && state !== 'in sync' && state !== 'unknown');
  const rows = listed.map(({ owner, cluster, state, since, objects, message = '' }) => [
    owner,
    cluster,
    state,
    since === undefined ? '-' : ago(since, at),
    String(objects),
    state === 'kept' ? message : '',
  ]);
  return headed(['OWNER', 'CLUSTER', 'STATE', 'SINCE', 'OBJECTS', ''], rows, listed === owners ? undefined : MOST_ROWS);
}

function rolloutLines(rollout: FleetStatus['rollout']): string[] {
  if (!rollout) return [];
  const waves = rollout.waves.map((wave, index) => {
    const groups = [...Map.groupBy(wave, ({ progress }) => progress)].map(([progress, members]) => {
      const names = members.length > MOST_NAMED ? [members.length] : members.map(({ cluster }) => cluster);
      return `${names.join(', ')} ${progress}`;
    });
    return `wave ${index + 1}: ${groups.join('; ')}`;
  });
  const stopped = rollout.stopped ? [`stopped: ${rollout.stopped}`] : [];
  return section(`Rollout: ${rollout.done} of ${plural(rollout.total, 'cluster')}`, [...stopped, ...waves]);
}

function headed(head: string[], rows: string[][], most = MOST_OWNERS): string[] {
  return rows.length === 0 ? [] : abridged(table([head, ...rows]), most + 1, ADVICE);
}

function listing(title: string, rows: string[][]): string[] {
  return section(title, abridged(table(rows), MOST_ROWS, ADVICE));
}

function section(title: string, lines: string[]): string[] {
  return lines.length === 0 ? [] : ['', title, ...lines.map((line) => `  ${line}`)];
}
