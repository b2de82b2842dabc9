import type { Json } from '../../base/json.ts';
import type { FieldChange } from '../../engine/object/content.ts';
import type { ChangeGroup } from './change-groups.ts';
import { abridged, numeral, plural } from './print.ts';
import { errorLines, orphanLines, type Totals } from './totals.ts';

const VERBS = {
  created: '+ create',
  updated: '~ update',
  repaired: '~ repair',
  edited: '~ edit',
  drifted: '! drifted',
  released: '- release',
  deleted: '- delete',
};

const NOTES = {
  adopted: 'adopt; never deleted',
  'taken over': 'take over from Flyte',
  recreated: 'delete and create again',
  emptied: 'loses its subjects',
  held: 'held until the mass delete is confirmed',
};

const LONGEST_VALUE = 300;
const MOST_LINES_OF_A_VALUE = 40;
/** GitHub refuses a comment of more than 65,536 characters. */
const LONGEST_BLOCK = 25_000;

export function planAsText(groups: ChangeGroup[], totals: Totals): string[] {
  return [...groups.flatMap(groupLines), ...orphanLines(totals), ...(groups.length > 0 ? [''] : []), headline(totals)];
}

export function planAsMarkdown(groups: ChangeGroup[], totals: Totals): string[] {
  return [
    '### kubestamp plan',
    '',
    `**${headline(totals)}**`,
    ...fenced('text', errorLines(totals.errors)),
    // In a diff block, only a sign in the first column gets its colour.
    ...fenced(
      'diff',
      groups.flatMap(groupLines).map((line) => line.replace(/^( +)([+-]) /, '$2$1 ')),
    ),
    ...fenced('text', orphanLines(totals)),
  ];
}

function headline({ created, updated, repaired, deleted, drifted, unchanged, errors }: Totals): string {
  const counts = { 'to create': created, 'to update': updated, 'to repair': repaired, 'to delete': deleted, drifted };
  const parts = Object.entries(counts).flatMap(([label, count]) => (count > 0 ? [`${numeral(count)} ${label}`] : []));
  const rest = `${parts.join(', ') || 'no changes'}; ${numeral(unchanged)} unchanged.`;
  if (errors.length > 0) return `Incomplete plan, with ${plural(errors.length, 'error')}. Apart from that: ${rest}`;
  return parts.length > 0 ? `Plan: ${rest}` : `No changes; ${numeral(unchanged)} unchanged.`;
}

function groupLines({ action, note, count, fields, objects }: ChangeGroup): string[] {
  const [first] = objects;
  const clusters = new Set(objects.map(({ cluster }) => cluster)).size;
  const where = clusters > 1 ? ` across ${plural(clusters, 'cluster')}` : '';
  const others = count > 1 ? `, and the same for ${numeral(count - 1)} more${where} (${numeral(count)} in all)` : '';
  return [
    `${VERBS[action]} ${first?.object} on ${first?.cluster}${others}${note ? ` [${NOTES[note]}]` : ''}`,
    ...fields.flatMap(fieldLines),
  ];
}

function fieldLines({ path, before, after }: FieldChange): string[] {
  if (before === undefined && after === undefined) return [`    ~ ${path}`];
  if (before === undefined) return [`    + ${path}: ${shown(after)}`];
  if (after === undefined) return [`    - ${path}: ${shown(before)}`];
  if (typeof before === 'string' && typeof after === 'string' && `${before}${after}`.includes('\n')) {
    return [
      `    ~ ${path}:`,
      ...abridged(differingLines(before.split('\n'), after.split('\n')), MOST_LINES_OF_A_VALUE),
    ];
  }
  return [`    ~ ${path}: ${shown(before)} -> ${shown(after)}`];
}

/** All that lies between the lines with which both texts begin and end. */
function differingLines(before: string[], after: string[]): string[] {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = (lines: string[], sign: string): string[] =>
    lines.slice(head, lines.length - tail).map((line) => `        ${sign} ${line}`);
  return [...middle(before, '-'), ...middle(after, '+')];
}

function shown(value: Json | undefined): string {
  const text = JSON.stringify(value);
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}...` : text;
}

/** The fence is longer than any run of backticks inside, so that no text can leave it. */
function fenced(language: string, lines: string[]): string[] {
  if (lines.length === 0) return [];
  const whole = lines.join('\n');
  const text =
    whole.length > LONGEST_BLOCK ? `${whole.slice(0, LONGEST_BLOCK)}\n... and more; run "kubestamp plan"` : whole;
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return ['', fence + language, text, fence];
}
