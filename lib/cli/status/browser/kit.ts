// The files of this folder run in the browser, one function each. They may import only types.
import type { State } from '../model.ts';
import type * as wording from '../wording.ts';

export type Child = Node | string | false | undefined;

export interface Kit extends Readonly<typeof wording> {
  /** Children that are strings become text, never markup. */
  element<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    attributes?: Record<string, string>,
    ...children: Child[]
  ): HTMLElementTagNameMap[Tag];
  /** Its `id` lets it keep the focus when the page is drawn again. */
  button(attributes: Record<string, string> & { id: string }, action: () => void, ...children: Child[]): HTMLElement;
  /** A state's symbol and colour. */
  mark(state: State): HTMLElement;
  badge(state: State, text?: string): HTMLElement;
  table(head: string[], rows: Child[][]): HTMLElement;
  section(id: string, title: string, ...children: Child[]): HTMLElement;
  /** One page of the items and, if there are others, the buttons that lead to them. */
  paged<Item>(noun: string, items: Item[], size: number): { shown: Item[]; pager: Child };
  /** Where each list is, by its noun. */
  pages: Map<string, number>;
  redraw(): void;
}

export function makeKit(words: typeof wording): Kit {
  const looks: Record<State, [symbol: string, tone: string]> = {
    down: ['↓', 'bad'],
    failed: ['✕', 'bad'],
    stale: ['!', 'warn'],
    waiting: ['…', 'warn'],
    drifted: ['≠', 'drift'],
    unknown: ['?', 'idle'],
    'not reached': ['○', 'idle'],
    behind: ['←', 'idle'],
    paused: ['‖', 'idle'],
    kept: ['–', 'idle'],
    'in sync': ['✓', 'good'],
  };

  const element: Kit['element'] = (tag, attributes = {}, ...children) => {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children.filter((child) => child !== false && child !== undefined));
    return made;
  };

  const kit: Kit = {
    ...words,
    element,
    pages: new Map(),
    redraw: () => document.dispatchEvent(new Event('redraw')),
    button(attributes, action, ...children) {
      const made = element('button', { type: 'button', ...attributes }, ...children);
      made.addEventListener('click', () => {
        action();
        kit.redraw();
      });
      return made;
    },
    mark: (state) => element('span', { class: `mark ${looks[state][1]}`, 'aria-hidden': 'true' }, looks[state][0]),
    badge: (state, text = state) => element('span', { class: 'badge' }, kit.mark(state), text),
    table(head, rows) {
      const headings = element('tr', {}, ...head.map((title) => element('th', { scope: 'col' }, title)));
      const lines = rows.map((cells) => element('tr', {}, ...cells.map((cell) => element('td', {}, cell))));
      const table = element('table', {}, element('thead', {}, headings), element('tbody', {}, ...lines));
      return element('div', { class: 'scroll' }, table);
    },
    section: (id, title, ...children) =>
      element('section', { id, 'aria-label': title }, element('h2', {}, title), ...children),
    paged(noun, items, size) {
      const last = Math.max(0, Math.ceil(items.length / size) - 1);
      const page = Math.min(kit.pages.get(noun) ?? 0, last);
      const shown = items.slice(page * size, (page + 1) * size);
      const turn = (label: string, to: number): HTMLElement =>
        kit.button(
          { id: `${label} ${noun}`, 'aria-label': `${label} ${noun}`, 'aria-disabled': String(to === page) },
          () => kit.pages.set(noun, to),
          label,
        );
      const place = `${page * size + 1}–${page * size + shown.length} of ${items.length.toLocaleString('en')} ${noun}`;
      const turns = [turn('Previous', Math.max(0, page - 1)), turn('Next', Math.min(last, page + 1))];
      return { shown, pager: last > 0 && element('p', { class: 'pager' }, place, ...turns) };
    },
  };
  return kit;
}
