import { isMap } from '../base/json.ts';
import { isSecret, type Manifest } from './manifest.ts';

export const MASK = '***';

/** Below this length a secret is masked only as a whole word, or no message would stay readable. */
const SHORT = 4;

/** Keeps secrets out of text that others wrote, such as a server's or a program's error. */
export class Redactor {
  readonly #spellings = new Set<string>();

  add(secret: string): void {
    for (const spelling of spellingsOf(secret)) this.#spellings.add(spelling);
  }

  /** Masks every secret added so far, and the data of the object that the text is about if it is a Secret. */
  mask(text: string, about?: Manifest): string {
    const spellings = [...this.#spellings, ...(about ? secretDataOf(about).flatMap(spellingsOf) : [])];
    return spellings
      .filter((spelling) => text.includes(spelling))
      .sort((a, b) => b.length - a.length)
      .reduce(maskSpelling, text);
  }
}

function maskSpelling(text: string, spelling: string): string {
  if (spelling.length >= SHORT) return text.replaceAll(spelling, MASK);
  const escaped = spelling.replace(/[^\w]/g, '\\$&');
  return text.replace(new RegExp(`(?<!\\w)${escaped}(?!\\w)`, 'g'), MASK);
}

function spellingsOf(secret: string): string[] {
  const base64 = Buffer.from(secret).toString('base64');
  const longLines = secret.split('\n').filter((line) => line.trim().length >= 2 * SHORT);
  const quoted = [secret, secret.trim(), ...longLines.map((line) => line.trim())].flatMap((text) => {
    const json = JSON.stringify(text).slice(1, -1);
    // Go's JSON encoder also escapes these three.
    return [text, json, json.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`)];
  });
  return [base64, ...quoted].filter((spelling) => spelling.trim() !== '');
}

function secretDataOf(manifest: Manifest): string[] {
  if (!isSecret(manifest)) return [];
  const texts = (data: unknown): string[] =>
    Object.values(isMap(data) ? data : {}).map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
  const encoded = texts(manifest.data);
  return [...texts(manifest.stringData), ...encoded, ...encoded.map((text) => Buffer.from(text, 'base64').toString())];
}
