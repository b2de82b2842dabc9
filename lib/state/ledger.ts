import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import pLimit from 'p-limit';
import * as z from 'zod';
import type { TypeRef } from '../kube/manifest.ts';
import { type Document, Documents } from './documents.ts';
import { LeaseLostError } from './lease.ts';
import { type OutcomeEvent, outcomeEventSchema } from './outcome-event.ts';
import { recordIn } from './record.ts';
import { familyOf, type ResourceSummary, summarySchema } from './summary.ts';
import type { Item, Key, Table, Update } from './table.ts';

/** Checking all would make a large ledger a third slower to load. Gzip's checksum covers the rest against damage. */
const sample = (list: unknown): unknown => (Array.isArray(list) ? list.slice(0, 16) : list);
/** `epoch` is that of the newest lease under which it was written. */
const BUCKET = {
  format: 1,
  schema: z.object({
    epoch: z.number(),
    summaries: z.preprocess(sample, z.array(summarySchema)),
    unsent: z.array(outcomeEventSchema).optional(),
  }),
};
const HEAD = {
  format: 1,
  schema: z.looseObject({
    writes: z.number().optional(),
    kinds: z.set(z.string()).optional(),
    sweptAt: z.number().optional(),
  }),
};

type Bucket = z.output<typeof BUCKET.schema>;

/** A bucket's next content, given what is stored now and what was loaded. */
type BucketChange = (stored: Bucket, loaded: Bucket) => Bucket;

/** The events that tell of a summary's change. */
export type EventsOf = (before: ResourceSummary | undefined, after: ResourceSummary) => OutcomeEvent[];

/**
 * - `surveyed`: a whole pass has run with this ledger.
 * - `rebuilt`: the cluster had objects of ours before that, so an earlier ledger was lost.
 * - `massDeleteHeld`: a deletion awaits confirmation.
 */
export type Flag = 'surveyed' | 'rebuilt' | 'massDeleteHeld';

/** Few enough that a first sync writes little, and enough that one project's event does. Part of the stored format. */
const BUCKETS = 64;
const EMPTY: Bucket = { epoch: 0, summaries: [] };
const WRITES_AT_ONCE = 8;
/** A writer that dies before it has counted its write leaves other caches behind for at most this long. */
const CACHE_LIFE_MS = 15 * 60_000;

/** What we have applied to one cluster: the ResourceSummaries of its owners, packed into a few items. */
export class Ledger {
  readonly #table: Table;
  readonly #documents: Documents<Bucket>;
  readonly #pk: string;
  readonly #eventsOf?: EventsOf;
  readonly #buckets = new Map<string, Document<Bucket>>();
  /** Each bucket as any ledger that shares this last read or wrote it. */
  readonly #unpacked: Map<string, Document<Bucket>>;
  #head?: z.output<typeof HEAD.schema>;
  /** The head's count of writes when all buckets were known to be as cached. */
  #cached?: { writes: number; until: number };
  #isWhole = false;

  /** What `warm`, another ledger of the cluster, has unpacked serves this one too while it is current. */
  constructor(table: Table, cluster: string, eventsOf?: EventsOf, warm?: Ledger) {
    this.#unpacked = warm ? warm.#unpacked : new Map();
    this.#eventsOf = eventsOf;
    this.#table = table;
    this.#documents = new Documents(table, BUCKET);
    this.#pk = `ledger/${cluster}`;
  }

  /** Brings it up to date: all of it, or what concerns some owners. Costs one small read if nothing has changed. */
  async load(ownerIds?: string[]): Promise<void> {
    this.#isWhole = !ownerIds;
    if (ownerIds) return this.#loadSome(new Set(ownerIds.map(bucketOf)));
    // The head is read first, so that a write between the two reads makes the cache count as stale.
    this.#setHead(await this.#table.get(this.#headKey));
    const writes = this.#head?.writes ?? 0;
    if (writes > 0 && this.#cached?.writes === writes && this.#cached.until > Date.now()) return;
    const buckets = await this.#documents.list(this.#pk, 'bucket/', this.#unpacked);
    this.#buckets.clear();
    for (const bucket of buckets) this.#keep(bucket);
    this.#cached = { writes, until: Date.now() + CACHE_LIFE_MS };
  }

  /** Whether it was last loaded for all owners. Otherwise a missing summary proves nothing. */
  get isWhole(): boolean {
    return this.#isWhole;
  }

  /** Changes with every write, and does not come back even if the ledger is lost and made anew. */
  get version(): string {
    const entries = Object.entries(this.#head ?? {}).map(([name, value]) => [
      name,
      value instanceof Set ? [...value].sort() : value,
    ]);
    return hash('sha256', JSON.stringify(entries.sort()), 'base64url');
  }

  get summaries(): ResourceSummary[] {
    return [...this.#buckets.values()].flatMap(({ value }) => value.summaries);
  }

  /** Costs the same however many other owners there are. */
  summariesOf(ownerIds: string[]): ResourceSummary[] {
    return ownerIds.flatMap(
      (id) => this.#buckets.get(bucketOf(id))?.value.summaries.find(({ owner }) => owner === id) ?? [],
    );
  }

  /** Those of all of a project's tenants, given any one. Its cost is likewise the same. */
  summariesOfFamily(ownerId: string): ResourceSummary[] {
    const { summaries } = this.#buckets.get(bucketOf(ownerId))?.value ?? EMPTY;
    return summaries.filter(({ owner }) => familyOf(owner) === familyOf(ownerId));
  }

  /** The events in what is loaded that nobody has sent yet, each owner's in their order. */
  get unsent(): OutcomeEvent[] {
    return [...this.#buckets.values()].flatMap(({ value }) => value.unsent ?? []);
  }

  addUnsent(event: OutcomeEvent): Promise<void> {
    return this.#changeUnsent([event], (others) => [...others, event]);
  }

  dropUnsent(events: OutcomeEvent[]): Promise<void> {
    return this.#changeUnsent(events, (others) => others);
  }

  /** Every kind that may have objects of ours. */
  get kinds(): TypeRef[] {
    const names = [...(this.#head?.kinds ?? [])];
    return names.map((name) => name.split(' ')).map(([apiVersion = '', kind = '']) => ({ apiVersion, kind }));
  }

  /** Call before the first write of a kind, so that its objects are found even if the pass dies. */
  async addKinds(types: TypeRef[]): Promise<void> {
    const known = new Set(this.kinds.map(nameOf));
    const kinds = new Set(types.map(nameOf)).difference(known);
    if (kinds.size > 0) await this.#updateHead({ add: { kinds } });
  }

  async dropKinds(types: TypeRef[]): Promise<void> {
    const kinds = new Set(this.kinds.map(nameOf)).intersection(new Set(types.map(nameOf)));
    if (kinds.size > 0) await this.#updateHead({ subtract: { kinds } });
  }

  /** When every kind was last searched for our objects or, before that, when this ledger was first surveyed. */
  get sweptAt(): number | undefined {
    return this.#head?.sweptAt;
  }

  noteSweep(sweptAt: number): Promise<void> {
    return this.#updateHead({ set: { sweptAt, surveyed: 1 } });
  }

  has(flag: Flag): boolean {
    return this.#head?.[flag] === 1;
  }

  async set(flag: Flag, on: boolean): Promise<void> {
    if (this.has(flag) !== on) await this.#updateHead({ set: { [flag]: Number(on) } });
  }

  /**
   * Stores or, for `undefined`, removes summaries. Where someone else has changed one since it was loaded, the newer
   * input wins. `epoch` is the lease's, for a writer that holds one.
   */
  async save(changes: ReadonlyMap<string, ResourceSummary | undefined>, epoch?: number): Promise<void> {
    const byBucket = [...Map.groupBy(changes, ([owner]) => bucketOf(owner))];
    await this.#write(
      byBucket.map(([sk, entries]) => [sk, (stored, loaded) => this.#merged(stored, loaded, entries, epoch)]),
    );
  }

  #merged(stored: Bucket, loaded: Bucket, changes: [string, ResourceSummary | undefined][], epoch?: number): Bucket {
    if (epoch !== undefined && epoch < stored.epoch) throw new LeaseLostError();
    const loadedVersions = new Map(loaded.summaries.map(({ owner, version }) => [owner, version]));
    const merged = new Map(stored.summaries.map((summary) => [summary.owner, summary]));
    const unsent = [...(stored.unsent ?? [])];
    for (const [owner, ours] of changes) {
      const theirs = merged.get(owner)?.version;
      if (theirs !== undefined && theirs !== loadedVersions.get(owner) && theirs > (ours?.version ?? 0)) continue;
      if (ours) unsent.push(...(this.#eventsOf?.(merged.get(owner), ours) ?? []));
      if (ours) merged.set(owner, ours);
      else merged.delete(owner);
    }
    return { epoch: epoch ?? stored.epoch, summaries: [...merged.values()], unsent };
  }

  /** `change` gets the other events of each bucket that these belong in. */
  #changeUnsent(events: OutcomeEvent[], change: (others: OutcomeEvent[]) => OutcomeEvent[]): Promise<void> {
    const ids = new Set(events.map(({ detail }) => detail.id));
    const changed: BucketChange = ({ unsent = [], ...rest }) => ({
      ...rest,
      unsent: change(unsent.filter(({ detail }) => !ids.has(detail.id))),
    });
    const sks = new Set(events.map(({ detail }) => bucketOf(detail.owner ?? '')));
    return this.#write([...sks].map((sk) => [sk, changed]));
  }

  async #write(changes: [sk: string, change: BucketChange][]): Promise<void> {
    if (changes.length === 0) return;
    const cached = this.#cached;
    this.#cached = undefined;
    // Counted before as well as after, so that no checkpoint outlives a writer that dies in between.
    await this.#updateHead({ add: { writes: 1 } });
    const limit = pLimit(WRITES_AT_ONCE);
    const saves = await Promise.allSettled(changes.map(([sk, change]) => limit(() => this.#writeBucket(sk, change))));
    await this.#updateHead({ add: { writes: 1 } });
    const failure = saves.find((save) => save.status === 'rejected');
    if (failure) throw failure.reason;
    if (cached && this.#head?.writes === cached.writes + 2) this.#cached = { ...cached, writes: cached.writes + 2 };
  }

  async #loadSome(sks: Set<string>): Promise<void> {
    const reads = [...sks].map(async (sk) => {
      const bucket = await this.#read(sk);
      if (bucket) this.#keep(bucket);
      else this.#buckets.delete(sk);
    });
    const [head] = await Promise.all([this.#table.get(this.#headKey), ...reads]);
    this.#setHead(head);
  }

  async #writeBucket(sk: string, change: BucketChange): Promise<void> {
    const loaded = this.#buckets.get(sk);
    for (let stored = loaded; ; stored = await this.#read(sk)) {
      const bucket = change(stored?.value ?? EMPTY, loaded?.value ?? EMPTY);
      const written = await this.#documents.replace({ pk: this.#pk, sk }, stored, bucket);
      if (written) return this.#keep(written);
    }
  }

  #keep(bucket: Document<Bucket>): void {
    for (const map of [this.#buckets, this.#unpacked]) map.set(bucket.key.sk, bucket);
  }

  #read(sk: string): Promise<Document<Bucket> | undefined> {
    return this.#documents.get({ pk: this.#pk, sk }, this.#unpacked.get(sk));
  }

  async #updateHead(update: Update): Promise<void> {
    this.#setHead(await this.#table.update(this.#headKey, { ...update, defaults: { format: HEAD.format } }));
  }

  #setHead(item: Item | undefined): void {
    this.#head = item && recordIn(this.#table, item, HEAD);
  }

  get #headKey(): Key {
    return { pk: this.#pk, sk: 'head' };
  }
}

function bucketOf(ownerId: string): string {
  return `bucket/${crc32(familyOf(ownerId)) % BUCKETS}`;
}

function nameOf({ apiVersion, kind }: TypeRef): string {
  return `${apiVersion} ${kind}`;
}
