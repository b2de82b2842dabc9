import type { FleetStatus, State } from '../model.ts';
import type { Child, Kit } from './kit.ts';
import type { ListViews } from './lists.ts';

/** Draws the page, narrows it as the user asks, and keeps it up to date if it has a source. */
export function startPage(kit: Kit, lists: ListViews, grid: (status: FleetStatus) => Child): void {
  const REFRESH_MS = 5000;
  const { element, button, badge } = kit;
  const data: { status: FleetStatus; source?: string } = JSON.parse(document.getElementById('data')?.textContent ?? '');
  let only: State | undefined;
  let outage: string | undefined;

  const heading = element('div');
  const search = element('input', { type: 'search', 'aria-label': 'Search', placeholder: 'Search  ( / )' });
  const summary = element('p', { role: 'status', class: 'muted' });
  const filters = element('nav', { 'aria-label': 'Show only one state' });
  const main = element('main');
  document.body.append(
    element('header', {}, heading, search),
    element('div', { class: 'bar' }, filters, summary),
    main,
  );

  function narrowed(status: FleetStatus): FleetStatus {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length === 0 && !only) return status;
    const has = (...texts: (string | string[] | undefined)[]): boolean => {
      const text = texts.join(' ').toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const owners = status.owners.filter(
      ({ owner, cluster, state, message }) => state === (only ?? state) && has(owner, cluster, state, message),
    );
    const inUse = new Set(owners.map(({ cluster }) => cluster));
    const drifts = (rows: FleetStatus['drifts']): FleetStatus['drifts'] =>
      rows.filter((row) => has(row.owner, row.cluster, row.object, row.fields, row.managers, row.handling));
    return {
      ...status,
      owners,
      clusters: status.clusters.filter(
        ({ cluster, state, message }) => inUse.has(cluster) || (!only && has(cluster, state, message)),
      ),
      contested: drifts(status.contested),
      drifts: drifts(status.drifts),
      additions: status.additions.filter((row) => has(row.owner, row.cluster, row.object, row.fields)),
      orphans: status.orphans.filter((row) => has(row.owner, row.cluster, row.object, row.reason)),
    };
  }

  function filterFor(state: State, count: number): HTMLElement {
    const toggle = (): void => {
      only = only === state ? undefined : state;
      kit.pages.clear();
    };
    const attributes = { id: `only ${state}`, 'aria-pressed': String(only === state) };
    return button(attributes, toggle, badge(state, `${count.toLocaleString('en')} ${state}`));
  }

  function draw(): void {
    const focused = document.activeElement?.id;
    const { status } = data;
    const shown = narrowed({ ...status, problems: outage ? [outage, ...status.problems] : status.problems });
    const when = `${data.source && !outage ? 'live, updated' : 'as of'} ${new Date(status.at).toLocaleString()}`;
    const facts = [status.stage && `stage ${status.stage}`, `revision ${status.revision.slice(0, 12)}`, when];
    document.title = `${status.name} · kubestamp`;
    heading.replaceChildren(
      element('h1', {}, element('span', { class: 'muted' }, 'kubestamp / '), status.name),
      element('p', { class: 'muted' }, facts.filter(Boolean).join(' · ')),
    );
    const counts = Object.entries({ ...(only && { [only]: 0 }), ...status.counts }) as [State, number][];
    filters.replaceChildren(...counts.map(([state, count]) => filterFor(state, count)));
    const [found, all] = [shown, status].map(({ owners }) => owners.length.toLocaleString('en'));
    const matches = only || search.value.trim() ? `${found} of ${all} match` : '';
    if (summary.textContent !== matches) summary.textContent = matches;
    const beside = element('div', { class: 'pair' }, lists.clusters(shown), lists.rollout(shown));
    const sections = [lists.attention(shown), beside, grid(shown), ...lists.details(shown)];
    main.replaceChildren(...sections.filter((section) => section instanceof Node));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  async function refresh(source: string): Promise<void> {
    try {
      const response = await fetch(source, { signal: AbortSignal.timeout(6 * REFRESH_MS) });
      if (!response.ok) throw new Error(await response.text());
      data.status = await response.json();
      outage = undefined;
    } catch (error) {
      outage = `This page is out of date, because "kubestamp run" does not answer: ${error}`;
    }
    // Drawing would take away the text that the user is about to copy.
    if (document.getSelection()?.isCollapsed !== false) draw();
    setTimeout(refresh, REFRESH_MS, source);
  }

  search.addEventListener('input', () => {
    kit.pages.clear();
    draw();
  });
  document.addEventListener('redraw', draw);
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
  draw();
  if (data.source) setTimeout(refresh, REFRESH_MS, data.source);
}
