/** What is wrong with an owner or, if there is none, with a cluster. */
export interface Trouble {
  cluster?: string;
  owner?: string;
  project?: string;
  domain?: string;
  state: string;
  message?: string;
}

const MOST_NAMED = 3;

/** One broken template fails every tenant, each under its own name, and that is one piece of news. */
export function causeOf({ cluster, project, domain, state, message }: Trouble): string {
  const words = (text = ''): string[] => text.split(/\W+/);
  const own = new Set([project, domain, cluster].flatMap((name) => words(name)));
  return [state, ...words(message).filter((word) => !own.has(word))].join(' ');
}

export function namesOf(troubles: Trouble[]): string {
  const names = troubles
    .slice(0, MOST_NAMED)
    .map(({ owner, cluster }) => (owner && cluster ? `${owner} on ${cluster}` : (owner ?? cluster)));
  const rest = troubles.length - names.length;
  return names.join(', ') + (rest > 0 ? ` and ${rest.toLocaleString('en')} more` : '');
}
