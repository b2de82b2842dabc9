import type { Json } from '../../../base/json.ts';

/** What a random field holds. */
export interface Generated {
  value: Json;
  /** The random words in it, if the rest is fixed text, as in `postgres://app:PASSWORD@host`. */
  words?: string[];
}

/**
 * The value for a field that two runs filled differently. It keeps the earlier random words and takes the fixed text
 * around them from the new run. Where those cannot be told apart for certain, it keeps the whole earlier value.
 */
export function carriedOver(first: Json, second: Json, earlier: Generated | undefined): Generated {
  const [tokens, twin] = [tokensOf(first), tokensOf(second)];
  const isAlike = hasSamePunctuation(tokens, twin) && hasSameLengths(tokens, twin);
  const places = isAlike ? [...tokens.keys()].filter((place) => tokens[place] !== twin[place]) : [];
  const wordsIn = (text: string[]): string[] => places.map((place) => text[place] ?? '');
  if (places.length === 0) return earlier ?? { value: first };
  if (!earlier) return { value: first, words: wordsIn(tokens) };

  const before = tokensOf(earlier.value);
  const words = earlier.words ?? (hasSamePunctuation(tokens, before) ? wordsIn(before) : []);
  if (!hasSameLengths(words, wordsIn(tokens))) return earlier;
  return { value: tokens.map((token, place) => words[places.indexOf(place)] ?? token).join(''), words };
}

/** Words at the even places, and what is between them at the odd ones. */
function tokensOf(value: Json): string[] {
  return typeof value === 'string' ? value.split(/([^A-Za-z0-9]+)/) : [];
}

function hasSamePunctuation(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((token, place) => place % 2 === 0 || token === b[place]);
}

function hasSameLengths(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((token, place) => token.length === b[place]?.length);
}
