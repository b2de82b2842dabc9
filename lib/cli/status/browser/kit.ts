// The files of this folder run in the browser, one function each. They may import only types.
import type { OwnerRow, State } from '../model.ts';
import type * as wording from '../wording.ts';
import type { Address } from './address.ts';

export type Child = Node | string | false | undefined;

/** A column's heading, and what it shows of a row. */
export type Columns<Row> = Record<string, (row: Row) => Child>;

export interface Kit extends Readonly<typeof wording> {
  address: Address;
  /** The worst first. */
  states: readonly State[];
  /** Children that are strings become text, never markup. */
  element<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    attributes?: Record<string, string>,
    ...children: Child[]
  ): HTMLElementTagNameMap[Tag];
  button(attributes: Record<string, string>, action: () => void, ...children: Child[]): HTMLElement;
  /** Leads to a project's own view or, with none, to the fleet's. */
  link(project: string | undefined, text?: string): HTMLElement;
  code(text: string | undefined): Child;
  muted(text: string): HTMLElement;
  /** A state's symbol and colour. */
  mark(state: State): HTMLElement;
  badge(state: State, text?: string): HTMLElement;
  /** A page can outlast a pause. */
  timeLeft(until: number, now: number): string;
  /** An owner's pause and its message. */
  whyOf(row: OwnerRow, now: number): string;
  section(id: string, title: string, pagers: Child[], ...children: Child[]): HTMLElement;
  /** One page of the items and, if there are others, the buttons that lead to them. */
  paged<Item>(noun: string, items: Item[], size?: number): { shown: Item[]; pager: Child };
  /** A section with a table, or nothing if there is no row. A column that is empty on this page is left out. */
  listing<Row>(noun: string, title: string, rows: Row[], key: (row: Row) => unknown[], columns: Columns<Row>): Child;
}

export function makeKit(words: typeof wording, states: readonly State[], address: Address): Kit {
  const looks: Record<State, [symbol: string, tone: string]> = {
    down: ['↓', 'bad'],
    failed: ['✕', 'bad'],
    stale: ['!', 'warn'],
    waiting: ['…', 'warn'],
    drifted: ['≠', 'drift'],
    unknown: ['?', 'idle'],
    'not reached': ['○', 'idle'],
    behind: ['←', 'idle'],
    paused: ['‖', 'pause'],
    'not selected': ['∅', 'idle'],
    kept: ['–', 'idle'],
    'in sync': ['✓', 'good'],
  };

  const element: Kit['element'] = (tag, attributes = {}, ...children) => {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children.filter((child): child is Node | string => Boolean(child)));
    return made;
  };

  const kit: Kit = {
    ...words,
    address,
    states,
    element,
    button: (attributes, onclick, ...children) =>
      Object.assign(element('button', { type: 'button', ...attributes }, ...children), { onclick }),
    link(project, text = project) {
      const href = project ? `#${new URLSearchParams({ project })}` : '#';
      const onclick = (event: MouseEvent): void => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        address.go(href);
      };
      return Object.assign(element('a', { href }, text), { onclick });
    },
    code: (text) => text && element('code', {}, text),
    muted: (text) => element('span', { class: 'muted' }, text),
    mark: (state) => element('span', { class: `mark ${looks[state][1]}`, 'aria-hidden': 'true' }, looks[state][0]),
    badge: (state, text = state) => element('span', { class: 'badge' }, kit.mark(state), text),
    timeLeft: (until, now) => (until > now ? `${words.durationText(until - now)} left` : 'ended'),
    whyOf: ({ pause, message }, now) =>
      [pause && `paused, ${kit.timeLeft(pause.until, now)}: ${pause.reason}`, message].filter(Boolean).join('\n'),
    section(id, title, pagers, ...children) {
      // Above the list, a pager stays under the pointer when the next page is shorter.
      const head = element('div', { class: 'head' }, element('h2', {}, title), ...pagers);
      return element('section', { id, 'aria-label': title }, head, ...children);
    },
    paged(noun, items, size = 10) {
      const last = Math.max(1, Math.ceil(items.length / size));
      const within = (number: number): number => Math.min(Math.max(1, Math.trunc(number) || 1), last);
      const page = within(Number(address.get(`${noun}-page`)));
      const before = (page - 1) * size;
      const shown = items.slice(before, before + size);
      const turn = (label: string, symbol: string, to: number): HTMLElement =>
        kit.button(
          { 'aria-label': `${label} ${noun}`, 'aria-disabled': String(to === page) },
          () => address.set({ [`${noun}-page`]: to > 1 ? String(to) : undefined }),
          symbol,
        );
      // Spaces as wide as digits keep the pager's width, or it would wrap away from the pointer.
      const range = `${before + 1}–${before + shown.length}`.padStart(2 * String(items.length).length + 1, '\u2007');
      const place = `${range} of ${items.length.toLocaleString('en')} ${noun}`;
      const turns = [turn('Previous', '‹', within(page - 1)), turn('Next', '›', within(page + 1))];
      return { shown, pager: last > 1 && element('p', { class: 'pager', 'data-key': noun }, place, ...turns) };
    },
    listing(noun, title, rows, key, columns) {
      const { shown, pager } = kit.paged(noun, rows, address.get('project') ? 25 : 10);
      const filled = Object.entries(columns)
        .map(([heading, cellOf]) => ({ heading, cells: shown.map(cellOf) }))
        .filter(({ cells }) => cells.some(Boolean));
      const headings = filled.map(({ heading }) => element('th', { scope: 'col' }, heading));
      const lines = shown.map((row, index) => {
        const line = filled.map(({ heading, cells }) => element('td', { 'data-heading': heading }, cells[index]));
        return element('tr', { 'data-key': key(row).join(' ') }, ...line);
      });
      const parts = [element('thead', {}, element('tr', {}, ...headings)), element('tbody', {}, ...lines)];
      return rows.length > 0 && kit.section(noun, title, [pager], element('table', { class: 'list' }, ...parts));
    },
  };
  return kit;
}
