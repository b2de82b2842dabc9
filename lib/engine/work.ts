import { setImmediate as yieldToIo } from 'node:timers/promises';
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.ts';
import { UnreachableError } from '../kube/errors.ts';
import type { TypeRef } from '../kube/manifest.ts';
import { MOST_IN_FLIGHT } from '../kube/throttle.ts';
import type { AppliedObject, Drift, Feature, ResourceSummary } from '../state/summary.ts';
import type { Pass } from './context.ts';
import { type Fate, type Owner, type Rendering, type Source, type Step, WaitingError } from './source.ts';

export interface Problem {
  state: 'waiting' | 'failed';
  message: string;
  /** None if it concerns the whole owner. */
  step?: Step;
  /** The object that is not as it should be. */
  object?: TypeRef;
  cause?: unknown;
}

/** One owner's progress through a pass. */
export interface Work {
  owner: Owner;
  source: Source;
  summary?: ResourceSummary;
  /** Only for an owner that is gone, and so wants nothing. */
  fate?: Exclude<Fate, { action: 'keep' }>;
  /** None if the owner could not render, so that we do not know what it wants. */
  rendering?: Rendering;
  /** Its summary stays as it is: it is out of scope, backing off, or has newer input than this pass. */
  skipped: boolean;
  /** None of its remaining objects may be written, as when its namespace is not to be had. */
  halted: boolean;
  problems: Problem[];
  /** The key of each object that it wants, with that object's digest and feature. */
  wanted: Map<string, { digest: string; feature: Feature }>;
  /** How many of those the pass has not come to yet. */
  pending: number;
  applied: Map<string, AppliedObject>;
  drifts: (Drift & { feature: Feature; repaired: boolean })[];
  changed: string[];
}

const RENDERS_BETWEEN_PAUSES = 25;

export function workFor(pass: Pass, owner: Owner, source: Source, summary: ResourceSummary | undefined): Work {
  return {
    owner,
    source,
    summary,
    skipped: isSuperseded(owner, summary) || pass.inScope?.(owner.id) === false,
    halted: false,
    problems: [],
    wanted: new Map(),
    pending: 0,
    applied: new Map(),
    drifts: [],
    changed: [],
  };
}

export async function renderAll(pass: Pass, works: Work[]): Promise<void> {
  const renders: Promise<void>[] = [];
  const limit = pLimit(MOST_IN_FLIGHT);
  for (const work of works) {
    // The survey's requests go on meanwhile, if they get a turn.
    if (renders.push(limit(render, pass, work)) % RENDERS_BETWEEN_PAUSES === 0) await yieldToIo();
  }
  await Promise.all(renders);
}

/** Runs the task on as many items at once as the cluster takes. None is started early, so a stopped pass ends soon. */
export async function forEach<T>(pass: Pass, items: T[], task: (item: T) => Promise<void>): Promise<void> {
  let running = 0;
  let wake = (): void => {};
  const oneEnds = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });
  const ended = (): void => {
    running--;
    wake();
  };
  for (const item of items) {
    while (running >= pass.client.concurrency) await oneEnds();
    if (pass.signal.aborted) break;
    running++;
    task(item).catch(pass.abort).finally(ended);
  }
  while (running > 0) await oneEnds();
}

/** An error as one owner's problem. A cluster that is down is no owner's, so that is thrown on. */
export function problemOf(cause: unknown, subject?: string): Problem {
  if (cause instanceof UnreachableError) throw cause;
  const message = subject ? `${subject}: ${messageOf(cause)}` : messageOf(cause);
  return { state: cause instanceof WaitingError ? 'waiting' : 'failed', message, cause };
}

export function halt(work: Work, problem: Problem): void {
  work.halted = true;
  work.problems.push(problem);
}

export function isActive(work: Work): boolean {
  return !work.skipped && !work.halted;
}

async function render(pass: Pass, work: Work): Promise<void> {
  try {
    pass.signal.throwIfAborted();
    const rendering = await work.owner.render();
    // Older input than is applied says nothing about what the owner wants now.
    if (!isSuperseded(work.owner, work.summary)) work.rendering = rendering;
  } catch (error) {
    if (error instanceof UnreachableError) pass.abort(error);
    if (pass.signal.aborted) work.skipped = true;
    else halt(work, problemOf(error));
  }
}

function isSuperseded({ version }: Owner, summary: ResourceSummary | undefined): boolean {
  return version !== undefined && version < (summary?.version ?? 0);
}
