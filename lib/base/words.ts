/** Replaces the word wherever it is not part of a longer one. */
export function replaceWord(text: string, word: string, replacement: string): string {
  const isInWord = (index: number): boolean => /\w/.test(text[index] ?? '');
  return text.replaceAll(word, (_, at: number) =>
    isInWord(at - 1) || isInWord(at + word.length) ? word : replacement,
  );
}
