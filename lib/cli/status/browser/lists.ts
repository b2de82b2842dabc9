import type { Progress } from '../../../fleet/rollout/waves.ts';
import type { DriftRow, FleetStatus, State } from '../model.ts';
import type { Child, Kit } from './kit.ts';

export interface ListViews {
  attention(status: FleetStatus): Child;
  clusters(status: FleetStatus): Child;
  rollout(status: FleetStatus): Child;
  details(status: FleetStatus): Child[];
}

/** Every section but the grid. A section with nothing to tell is left out. */
export function listViews({ element, badge, table, section, paged, ago, tally, whoDidWhat }: Kit): ListViews {
  const PAGE = 10;
  const MOST_NAMED = 3;
  const PROGRESS: Record<Progress, State> = {
    done: 'in sync',
    changing: 'waiting',
    failed: 'failed',
    queued: 'not reached',
    paused: 'paused',
  };

  function listing<Row>(noun: string, title: string, rows: Row[], head: string[], cells: (row: Row) => Child[]): Child {
    const { shown, pager } = paged(noun, rows, PAGE);
    return rows.length > 0 && section(noun, title, table(head, shown.map(cells)), pager);
  }

  function attention({ problems, clusters, owners, at }: FleetStatus): Child {
    const troubled = owners.filter(({ cause }) => cause !== undefined);
    const entries: { state: State; subject: string; since?: number; message?: string }[] = [
      ...problems.map((message) => ({ state: 'failed' as const, subject: 'kubestamp', message })),
      ...clusters.filter(({ message }) => message).map((row) => ({ ...row, subject: `cluster ${row.cluster}` })),
      ...[...Map.groupBy(troubled, ({ cause }) => cause).values()].flatMap((rows) => {
        const names = rows.slice(0, MOST_NAMED).map(({ owner, cluster }) => `${owner} on ${cluster}`);
        const rest = rows.length - names.length;
        const subject = names.join(', ') + (rest > 0 ? ` and ${rest.toLocaleString('en')} more` : '');
        const since = rows.reduce((earliest, row) => Math.min(earliest, row.since ?? at), at);
        return rows.slice(0, 1).map((row) => ({ ...row, subject, since }));
      }),
    ];
    const { shown, pager } = paged('causes', entries, PAGE);
    const items = shown.map(({ state, subject, since, message }) =>
      element(
        'li',
        {},
        badge(state),
        element('div', {}, element('strong', {}, subject), message && element('pre', {}, message)),
        since !== undefined && element('span', { class: 'muted' }, `since ${ago(since, at)}`),
      ),
    );
    return items.length > 0 && section('attention', 'Needs attention', element('ul', {}, ...items), pager);
  }

  function clusters({ clusters: rows, at }: FleetStatus): Child {
    return listing('clusters', 'Clusters', rows, ['Cluster', 'State', 'Checked', 'Revision', 'Owners'], (row) => [
      element('strong', {}, row.cluster),
      badge(row.state),
      ago(row.checkedAt, at),
      element('code', {}, row.revision?.slice(0, 12)),
      tally(row.counts),
    ]);
  }

  function rollout({ rollout: shown }: FleetStatus): Child {
    if (!shown) return false;
    const { done, total, stopped } = shown;
    const waves = shown.waves.map((wave, index) => {
      const groups = [...Map.groupBy(wave, ({ progress }) => progress)].map(([progress, members]) => {
        const names = members.length > MOST_NAMED ? [members.length] : members.map(({ cluster }) => cluster);
        return badge(PROGRESS[progress], `${names.join(', ')} ${progress}`);
      });
      return element('p', { class: 'wave' }, element('span', { class: 'muted' }, `Wave ${index + 1}`), ...groups);
    });
    const bar = element('progress', { value: String(done), max: String(total || 1), 'aria-label': 'Clusters done' });
    const title = `Rollout: ${done} of ${total} clusters`;
    return section(
      'rollout',
      title,
      bar,
      ...waves,
      stopped && element('pre', { title: stopped }, `Stopped: ${stopped}`),
    );
  }

  function details({ owners, contested, drifts, additions, orphans, at }: FleetStatus): Child[] {
    const code = (text: string): Child => element('code', {}, text);
    const driftHead = ['When', 'Cluster', 'Object', 'Who changed what', 'Outcome'];
    const driftCells = (row: DriftRow): Child[] => [
      ago(row.at, at),
      row.cluster,
      code(row.object),
      whoDidWhat(row),
      badge(row.handling === 'repaired' ? 'in sync' : 'drifted', row.handling),
    ];
    const others = owners.filter(({ project }) => project === undefined);
    return [
      listing('contests', 'Contested: others keep changing these', contested, driftHead, driftCells),
      listing('drifts', 'Recent drift', drifts, driftHead, driftCells),
      listing('owners', 'Profiles and controllers', others, ['Owner', 'Cluster', 'State', 'Objects', 'Why'], (row) => [
        row.owner,
        row.cluster,
        badge(row.state),
        String(row.objects),
        row.message,
      ]),
      listing('additions', 'Added by others, and left', additions, ['Cluster', 'Object', 'Who added what'], (row) => [
        row.cluster,
        code(row.object),
        row.fields.join(', '),
      ]),
      listing('orphans', 'Orphans: no longer wanted, but kept', orphans, ['Cluster', 'Object', 'Why'], (row) => [
        row.cluster,
        code(row.object),
        row.reason,
      ]),
    ];
  }

  return { attention, clusters, rollout, details };
}
