import type { Inputs } from '../../../workspace/content.ts';
import { mapChartFiles } from './chart-files.ts';

// Edits to our private copy of a chart, for the two things that make Helm's output vary without being random.

const ACTION = /\{\{.*?\}\}/gs;
const LITERAL = /"(?:\\.|[^"\\])*"|`[^`]*`|\/\*.*?\*\//s.source;
const ARGUMENT = /[$.][\w.]*|\((?:[^()]|\([^()]*\))*\)/.source;
const NOW = new RegExp(`${LITERAL}|(?<![\\w.$])(now)\\b`, 'gs');
const KEYS = new RegExp(`${LITERAL}|(?<![\\w.$])(keys(?:\\s+(?:${ARGUMENT}))*)(?=\\s*(?:[|)]|-?\\}\\}))`, 'gs');
/** 400 days, 13 hours, a minute and a second ahead, so that every part of a date differs. */
const LATER = `(now.Add ${400 * 86_400 + 13 * 3600 + 61}000000000)`;

/** `keys` gives its list in any order. The sorted one is among them, and is the same in every run. */
export function withSortedKeys(chart: Inputs): Inputs {
  return edited(chart, 'sorted', (text, path) =>
    /(^|\/)templates\//.test(path) ? inActions(text, KEYS, (command) => `${command} | sortAlpha`) : text,
  );
}

/** Helm's clock cannot be set. Any file may be run as a template, through `tpl`. */
export function withLaterClock(chart: Inputs): Inputs {
  return edited(chart, 'later', laterIn);
}

export function laterIn(text: string): string {
  return inActions(text, NOW, () => LATER);
}

/** Takes the edit out of text that turned out to be no template. */
export function withoutLater(output: string): string {
  return output.replaceAll(LATER, 'now');
}

function edited({ files, digest }: Inputs, name: string, edit: (text: string, path: string) => string): Inputs {
  return {
    files: mapChartFiles(files, (path, bytes) => Buffer.from(edit(bytes.toString('latin1'), path), 'latin1')),
    digest: `${digest} ${name}`,
  };
}

function inActions(text: string, pattern: RegExp, replace: (code: string) => string): string {
  return text.replace(ACTION, (action) => action.replace(pattern, (all, code) => (code ? replace(code) : all)));
}
