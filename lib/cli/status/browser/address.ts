/** An empty or absent value is the default, and is left out of the address. */
export type Choices = Record<string, string | undefined>;

/** All that the user has chosen. It lies after the `#`, where it works for a file too. */
export interface Address {
  get(name: string): string | undefined;
  /** Changes some choices, without a new entry in the browser's history. */
  set(choices: Choices): void;
  /** The same, and takes each list back to its first page. */
  narrow(choices: Choices): void;
  /** Opens another view, from which Back returns. */
  go(href: string): void;
  onChange(listener: () => void): void;
}

export function followAddress(): Address {
  const read = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));
  let current = read();
  let listener = (): void => {};

  function set(choices: Choices): void {
    for (const [name, value] of Object.entries(choices)) {
      if (value) current.set(name, value);
      else current.delete(name);
    }
    listener();
    history.replaceState(null, '', current.size > 0 ? `#${current}` : location.pathname + location.search);
  }

  function follow(): void {
    current = read();
    listener();
  }

  addEventListener('popstate', follow);
  return {
    get: (name) => current.get(name) || undefined,
    set,
    narrow(choices) {
      current = new URLSearchParams([...current].filter(([name]) => !name.endsWith('-page')));
      set(choices);
    },
    go(href) {
      history.pushState(null, '', href);
      scrollTo(0, 0);
      follow();
    },
    onChange(given) {
      listener = given;
    },
  };
}
