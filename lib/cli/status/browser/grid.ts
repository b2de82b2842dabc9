import type { FleetStatus, OwnerRow } from '../model.ts';
import type { Child, Kit } from './kit.ts';

/** Projects down, clusters across, and a mark for each domain. It draws one page, so that its cost has a limit. */
export function gridView(kit: Kit): (status: FleetStatus) => Child {
  const { element, button, mark, badge, section, paged, ago } = kit;
  const PAGE = { projects: 20, clusters: 12 };
  const STEPS: Record<string, [down: number, across: number]> = {
    ArrowUp: [-1, 0],
    ArrowDown: [1, 0],
    ArrowLeft: [0, -1],
    ArrowRight: [0, 1],
  };
  let chosen: string | undefined;

  const idOf = (project: string | undefined, cluster: string): string => `cell/${project}/${cluster}`;

  /** The grid is one stop for Tab, and the arrows move inside it. */
  function steer(event: KeyboardEvent, cells: HTMLElement[][]): void {
    const step = STEPS[event.key];
    const row = cells.findIndex((line) => line.some((cell) => cell === event.target));
    if (!step || row < 0) return;
    event.preventDefault();
    const next = cells[row + step[0]]?.[(cells[row]?.indexOf(event.target as HTMLElement) ?? 0) + step[1]];
    next?.focus();
    next?.click();
  }

  function detailOf(rows: OwnerRow[], now: number): HTMLElement {
    const [first] = rows;
    const items = rows.map(({ domain, state, since, objects, message }) => {
      const facts = since === undefined ? '' : `since ${ago(since, now)} · `;
      return element(
        'div',
        {},
        element('p', { class: 'wave' }, element('strong', {}, domain), badge(state)),
        element('p', { class: 'muted' }, `${facts}${objects} objects`),
        message && element('pre', {}, message),
      );
    });
    return element('aside', {}, first && element('h3', {}, `${first.project} on ${first.cluster}`), ...items);
  }

  return ({ owners, clusters, domains, at }) => {
    const tenants = owners.filter(({ project }) => project !== undefined);
    if (tenants.length === 0) return section('tenants', 'Tenants', element('p', { class: 'muted' }, 'None to show.'));
    // The owners come with the worst first, and so then do the projects.
    const projects = paged('projects', [...Map.groupBy(tenants, ({ project }) => project)], PAGE.projects);
    const columns = paged('columns', clusters, PAGE.clusters);
    const inView = projects.shown.flatMap(([, rows]) => rows);
    const order = [...new Set([...domains, ...inView.map(({ domain }) => domain)])];
    const byCell = Map.groupBy(inView, ({ project, cluster }) => idOf(project, cluster));
    const rowsIn = (id: string): OwnerRow[] =>
      byCell.get(id)?.toSorted((a, b) => order.indexOf(a.domain) - order.indexOf(b.domain)) ?? [];
    const ids = projects.shown.flatMap(([project]) => columns.shown.map(({ cluster }) => idOf(project, cluster)));
    const current = ids.find((id) => id === chosen) ?? [...byCell.keys()].find((id) => ids.includes(id)) ?? ids[0];

    const cellFor = (project: string | undefined, cluster: string): HTMLElement => {
      const id = idOf(project, cluster);
      const rows = rowsIn(id);
      const states = rows.map(({ domain, state }) => `${domain} ${state}`).join(', ');
      const title = `${project} on ${cluster}: ${states || 'nothing'}`;
      const marks = order.map((domain) => {
        const row = rows.find((each) => each.domain === domain);
        return row ? mark(row.state) : element('span', { class: 'mark' });
      });
      const selection = { tabindex: id === current ? '0' : '-1', 'aria-pressed': String(id === current) };
      const choose = (): void => {
        chosen = id;
      };
      return button({ id, title, 'aria-label': title, class: 'cell', ...selection }, choose, ...marks);
    };
    const cells = projects.shown.map(([project]) => columns.shown.map(({ cluster }) => cellFor(project, cluster)));
    const lines = projects.shown.map(([project], index) => [project, ...(cells[index] ?? [])]);
    const grid = kit.table(['Project', ...columns.shown.map(({ cluster }) => cluster)], lines);
    grid.addEventListener('keydown', (event) => steer(event, cells));
    return section(
      'tenants',
      'Tenants',
      element('p', { class: 'muted' }, `One mark for each domain: ${order.join(', ')}. Arrow keys move.`),
      element('div', { class: 'pair' }, grid, detailOf(rowsIn(current ?? ''), at)),
      projects.pager,
      columns.pager,
    );
  };
}
