import type { ExactNumber } from '../base/json.ts';
import type { KeyRules } from './entries.ts';
import { inputErrorAt } from './events.ts';
import type { ScalarNode } from './tree.ts';

export type Scalar = null | boolean | number | string | ExactNumber;

const WORDS = new Map<string, boolean | null>([
  ...'y Y yes Yes YES true True TRUE on On ON'.split(' ').map((word) => [word, true] as const),
  ...'n N no No NO false False FALSE off Off OFF'.split(' ').map((word) => [word, false] as const),
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
]);
const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const INT64 = 2n ** 63n;
const TYPED_TAGS = new Set(['!!int', '!!float', '!!bool', '!!null']);

/** What unquoted text means to kubectl. */
export function spelledValue(text: string): Scalar {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;
  // After a leading dot, kubectl skips an underscore only between digits.
  const digits = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '');
  return integerOf(digits) ?? floatOf(digits) ?? text;
}

export function scalarValue({ text, plain, tag, line }: ScalarNode, file: string): Scalar {
  if (tag === '!!binary') return Buffer.from(text, 'base64').toString();
  if (tag === undefined ? !plain : !TYPED_TAGS.has(tag)) return text;
  if (NOT_FINITE.test(text)) throw inputErrorAt(file, line, 'JSON has no infinity or NaN; put it in quotes');
  return spelledValue(text);
}

export function kubectlKeys(file: string, allowsDuplicates: boolean): KeyRules {
  return { file, allowsDuplicates, mergeOverrides: true, keyOf: (key) => keyText(key, file) };
}

function keyText(key: ScalarNode, file: string): string {
  const value = scalarValue(key, file);
  if (value === null) throw inputErrorAt(file, key.line, 'a key is empty or null; put it in quotes');
  return typeof value === 'object' ? value.rawJSON : String(value);
}

function integerOf(text: string): number | ExactNumber | undefined {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (digits === undefined || digits.length > 100) return undefined;
  const magnitude = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  const integer = sign === '-' ? -magnitude : magnitude;
  if (integer < -INT64 || integer >= 2n * INT64) return undefined;
  const exact = integer < INT64 && !Number.isSafeInteger(Number(integer));
  return exact ? JSON.rawJSON(String(integer)) : Number(integer);
}

function floatOf(text: string): number | undefined {
  // Adding zero turns -0 into 0.
  return FLOAT.test(text) && Number.isFinite(Number(text)) ? Number(text) + 0 : undefined;
}
