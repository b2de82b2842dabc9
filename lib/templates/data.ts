import type { Json } from '../base/json.ts';
import { inputErrorAt } from '../yaml/events.ts';
import { compileTree, fill, type Slot } from './compile.ts';
import { parseTemplate } from './parse.ts';
import type { Scope } from './text.ts';

/** A YAML map with placeholders that is not a manifest, such as Helm values. */
export interface DataTemplate {
  /** The values that it uses. */
  names: string[];
  text: string;
  fill(scope: Scope): { data: Json; sensitive: boolean };
}

export function compileData(text: string, file: string): DataTemplate {
  const template = parseTemplate(text, file);
  const [root = { kind: 'map', line: 1, entries: [] }, second] = template.roots;
  if (second) throw inputErrorAt(file, second.line, 'a second document; this file must have only one');
  if (root.kind !== 'map') throw inputErrorAt(file, root.line, 'must be a map of keys and values');
  const { body, slots } = compileTree(root, template);
  const names = namesIn(slots);
  return { names, text, fill: (scope) => ({ data: fill(body, scope), sensitive: usesSecret(names, scope) }) };
}

export function namesIn(slots: Slot[]): string[] {
  return [...new Set(slots.map(({ placeholder }) => placeholder.name))];
}

export function usesSecret(names: string[], scope: Scope): boolean {
  return names.some((name) => scope.get(name)?.secret);
}
