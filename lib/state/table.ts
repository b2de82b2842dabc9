export interface Key {
  pk: string;
  sk: string;
}

/** A set is never empty, and an attribute that is `undefined` is left out. */
export type Attributes = Record<string, string | number | Uint8Array | Set<string> | undefined>;

/** One with `expiresAt`, in epoch seconds, is removed some time after that. */
export type Item = Key & Attributes;

/** A comparison with an absent attribute, or with one of another type, does not hold. */
export type Condition = [name: string, is: 'absent'] | [name: string, is: '=' | '<' | '<=', value: string | number];

/** Names each attribute at most once. */
export interface Update {
  set?: Record<string, string | number>;
  /** Set only where they are absent. */
  defaults?: Record<string, string | number>;
  /** To a number or a set, which need not exist yet. */
  add?: Record<string, number | Set<string>>;
  subtract?: Record<string, Set<string>>;
  remove?: string[];
}

/** The first so many items whose `sk` comes after this one. */
export interface Page {
  after: string;
  limit: number;
}

/** Consistent reads, and atomic writes of one item. A write that throws may have landed all the same. */
export interface Table {
  /** For messages. */
  readonly name: string;
  /** Whether a read costs next to nothing, and far less than a write. */
  readonly isLocal?: boolean;
  get(key: Key): Promise<Item | undefined>;
  /** In the order of `sk`. */
  query(pk: string, skPrefix?: string, page?: Page): Promise<Item[]>;
  /** False if there are conditions, and none holds. */
  put(item: Item, ifAny?: Condition[]): Promise<boolean>;
  /**
   * Creates the item if need be. Returns it as it is afterwards, or nothing if no condition holds. With `syncsLater`
   * it outlasts the process at once, but may outlast a power cut only once a later write has ended.
   */
  update(key: Key, update: Update, ifAny?: Condition[], options?: { syncsLater?: boolean }): Promise<Item | undefined>;
  delete(key: Key): Promise<void>;
}
