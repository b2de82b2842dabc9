import { randomUUID } from 'node:crypto';
import { lineFinder } from '../yaml/events.ts';
import { parseTrees, type ScalarNode, type YamlNode } from '../yaml/tree.ts';
import { type Part, PLACEHOLDER, parseFilters, splitText } from './placeholder.ts';

export interface ParsedTemplate {
  file: string;
  roots: YamlNode[];
  partsOf(scalar: ScalarNode): Part[];
}

/** Ordinary text to YAML wherever it stands, and in nobody's file. */
const MARK = `k${randomUUID().slice(0, 8)}k`;
const TOKEN = new RegExp(`${MARK}(\\d+)k`);

/** `name: {{ x }}` is not YAML, so each placeholder is swapped for a word before the text is parsed. */
export function parseTemplate(text: string, file: string, accepts?: (name: string) => boolean): ParsedTemplate {
  const lineAt = lineFinder(text);
  const swapped: { source: string; line: number }[] = [];
  const yaml = text.replace(PLACEHOLDER, (source: string, _name, filters: string | undefined, offset: number) => {
    // Another tool's arguments may hold escapes that belong to the YAML around them.
    if (filters && /['\\]/.test(filters) && !parseFilters(filters)) return source;
    return `${MARK}${swapped.push({ source, line: lineAt(offset) }) - 1}k`;
  });
  const partsOf = (scalar: ScalarNode): Part[] =>
    scalar.text.split(TOKEN).flatMap((piece, index) => {
      // The text between is split too, since a formatter may have folded a placeholder over two lines.
      const { source, line } = (index % 2 === 1 && swapped[Number(piece)]) || { source: piece, line: scalar.line };
      return splitText(source, `${file}:${line}`, accepts);
    });
  return { file, roots: parseTrees(yaml, file), partsOf };
}
