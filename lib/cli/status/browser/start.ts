import type { FleetStatus, PageData } from '../model.ts';
import type { Reading, startFeed } from './feed.ts';
import type { Child, Kit } from './kit.ts';
import type { ListViews, View } from './lists.ts';
import type { narrowed } from './narrow.ts';
import type { patcher } from './patch.ts';
import type { ProjectView } from './project.ts';

export interface Parts {
  patch: ReturnType<typeof patcher>;
  startFeed: typeof startFeed;
  narrowed: typeof narrowed;
  lists: ListViews;
  grid: View;
  project: ProjectView;
}

/** Draws the view that the address names, and again whenever the address, the data or the time changes. */
export function startPage(kit: Kit, { patch, startFeed, narrowed, lists, grid, project }: Parts): void {
  const { element, button, badge, address, ago } = kit;
  const data: PageData = JSON.parse(document.getElementById('data')?.textContent ?? '');
  const feed = startFeed(data, address, draw);

  const heading = element('div');
  const placeholder = 'Project, namespace or error  ( / )';
  const search = element('input', { type: 'search', 'aria-label': 'Search', placeholder });
  const main = element('main');
  document.body.append(element('header', {}, heading, search), main);

  function headingOf({ status, now, isLive }: Reading): Node[] {
    const facts = [status.stage && `stage ${status.stage}`, `revision ${kit.shortRevision(status.revision)}`];
    const age = `as of ${new Date(status.at).toLocaleString()}, ${ago(status.at, now)}`;
    const when = element('span', { id: 'age', class: isLive ? 'live' : '' }, isLive ? 'live' : age);
    return [
      element('h1', {}, kit.muted('kubestamp / '), kit.link(undefined, status.name)),
      element('p', { class: 'muted' }, `${facts.filter(Boolean).join(' · ')} · `, when),
    ];
  }

  function noticeOf({ status, now, doubt }: Reading): Child {
    const alert = element('strong', { role: 'alert' }, `This page is out of date: ${doubt}.`);
    return doubt && element('p', { id: 'doubt' }, alert, ` What it shows was true ${ago(status.at, now)}.`);
  }

  function countsOf(status: FleetStatus, shown: FleetStatus): Child {
    const only = address.get('state');
    const filters = kit.states
      .filter((state) => status.counts[state] || state === only)
      .map((state) =>
        button(
          { id: `only ${state}`, 'aria-pressed': String(only === state) },
          () => address.narrow({ state: only === state ? undefined : state }),
          badge(state, `${(status.counts[state] ?? 0).toLocaleString('en')} ${state}`),
        ),
      );
    const [found, all] = [shown, status].map(({ owners }) => owners.length.toLocaleString('en'));
    const matches = element('p', { role: 'status', class: 'muted' }, shown !== status && `${found} of ${all} match`);
    return element('nav', { 'aria-label': 'Show only one state' }, ...filters, matches);
  }

  function viewOf(reading: Reading): Child[] {
    const { status, now } = reading;
    const id = address.get('project');
    if (id) return [noticeOf(reading), ...project(id, status, feed.detailOf(id), now)];
    const shown = narrowed(status, address.get('q'), address.get('state'));
    return [
      countsOf(status, shown),
      noticeOf(reading),
      lists.attention(shown, now),
      lists.pauses(shown, now),
      element('div', { class: 'pair' }, lists.clusters(shown, now), lists.rollout(shown, now)),
      grid(shown, now),
      ...lists.details(shown, now),
    ];
  }

  function draw(): void {
    const reading = feed.read();
    const { status, doubt } = reading;
    const focused = document.activeElement;
    const news = doubt ? 'out of date' : status.counts.failed && `${status.counts.failed} failed`;
    document.title = [news, address.get('project'), status.name, 'kubestamp'].filter(Boolean).join(' · ');
    document.body.classList.toggle('doubted', Boolean(doubt));
    if (search.value !== (address.get('q') ?? '')) search.value = address.get('q') ?? '';
    patch(heading, headingOf(reading));
    patch(
      main,
      viewOf(reading).filter((child) => child instanceof Node),
    );
    // An element loses the focus when its row moves.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  }

  address.onChange(() => {
    // A page that got shorter would scroll back, and take what was pressed from under the pointer.
    document.body.style.minHeight = scrollY > 0 ? `${Math.ceil(scrollY) + innerHeight}px` : '';
    draw();
  });
  search.addEventListener('input', () => {
    if (address.get('project')) address.go(`#${new URLSearchParams({ q: search.value })}`);
    else address.narrow({ q: search.value });
  });
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === search) return;
    event.preventDefault();
    search.select();
  });
  draw();
}
