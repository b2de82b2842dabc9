import type { Digest } from '../base/digest.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Redactor } from '../kube/redactor.ts';
import type { Ledger } from '../state/ledger.ts';
import type { Catalog } from './live/catalog.ts';
import type { Survey } from './live/snapshot.ts';
import type { Identity } from './object/marks.ts';
import type { Change, Orphan } from './result.ts';
import type { Source } from './source.ts';

export interface PassOptions {
  identity: Identity;
  /** The workspace's name for it. */
  cluster: string;
  /** The names of all the workspace's clusters. */
  fleetClusters: string[];
  client: KubeClient;
  ledger: Ledger;
  sources: Source[];
  digest: Digest;
  redactor: Redactor;
  adoptNamespaces: string[];
  /** The sources list only a few owners. Such a pass reads just their objects, and never prunes. */
  partial?: boolean;
  /** Writes nothing, anywhere. */
  dryRun?: boolean;
  /** Other owners are rendered, to know what they want, and left alone. */
  inScope?(ownerId: string): boolean;
  /** Whether a profile's objects stay whatever becomes of their owner, as in report mode. */
  leaves?(profile: string): boolean;
  allowMassDelete?: boolean;
  /** Count an owner as waiting until the objects that have changed are ready. */
  awaitReady?: boolean;
  /** The epoch of the lease under which the pass runs. */
  epoch?: number;
  /** Asked just before deleting: is the lease still ours, and is the input still the newest? */
  mayDelete(): Promise<boolean>;
  /** Once it aborts, the pass starts nothing more, and saves its place. */
  signal?: AbortSignal;
  onProgress?(done: number, total: number): void;
  /** Epoch milliseconds. */
  now?: number;
}

/** What the parts of one pass share. */
export interface Pass extends PassOptions {
  now: number;
  signal: AbortSignal;
  survey: Survey;
  catalog: Catalog;
  changes: Change[];
  orphans: Orphan[];
  /** The keys of recorded objects that no longer exist, or are no longer ours. */
  gone: Set<string>;
  /** What went wrong that is no single owner's, by topic: one example of each is enough. */
  problems: Map<string, string>;
  /** Only of an owner that has rendered, or is known to be gone, can the pass tell what it wants. */
  progressOf(ownerId: string): 'rendered' | 'unrendered' | 'unlisted';
  /** Ends the pass early, when nothing more can succeed. */
  abort(cause: unknown): void;
}
