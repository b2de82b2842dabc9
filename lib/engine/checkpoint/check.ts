import { keyOf, NAMESPACES, namespaceNamed } from '../../kube/manifest.ts';
import type { Findings } from '../../state/checkpoints.ts';
import { dueAmong, type Trusted, turnsOf, verifyAll } from '../apply/verify.ts';
import type { Context } from '../context.ts';
import { type OwnerRun, runOf } from '../desired/owners.ts';
import { type DesiredObject, render } from '../desired/render.ts';
import { Catalog } from '../live/catalog.ts';
import { isSweepDue, kindsIn } from '../live/observe.ts';
import { fingerprintOf } from '../object/content.ts';
import { isMarkedBy, markOf } from '../object/marks.ts';
import { countsOf, type OwnerResult, type PassResult } from '../result.ts';
import type { Source } from '../source.ts';
import { type Relisted, relist } from './lists.ts';
import { digestOf } from './take.ts';

type CheckContext = Context & { sources: Source[]; preflight?: Promise<unknown> };

/** For more owners than this, the whole ledger is loaded, which a warm process has already. */
const MOST_LOADED_SINGLY = 8;

/**
 * The result that a whole pass would have, if all is still as the checkpoint found it. The caller vouches for the input,
 * and has loaded the ledger's head. Only the owners that vary, and those whose turn it is to be verified, are rendered.
 */
export async function resultIfUnchanged(context: CheckContext, before: Findings): Promise<PassResult | undefined> {
  const { ledger, sources, signal, abort } = context;
  if (ledger.version !== before.ledger || isSweepDue(context)) return undefined;
  const listRuns = async (source: Source): Promise<OwnerRun[]> =>
    (await source.owners()).map((owner) => runOf({}, owner, source));
  const runs = (await Promise.all(sources.map(listRuns))).flat();
  // Each runs to its end, since the whole pass that may follow has the same ledger.
  const [lists, ...checks] = await Promise.all([
    relistAll(context, before.lists).catch(abort),
    wantTheSame(context, before, runs).catch(abort),
    ...before.namespaces.map((name) => stillExists(context, name).catch(abort)),
  ]);
  if (!lists || !checks.every(Boolean) || signal.aborted || ledger.version !== before.ledger) return undefined;

  const ready = runs.map(({ owner: { id } }) => ({ id, state: 'ready' as const, causes: [] }));
  const owners = new Map([...ready, ...before.owners].map((owner) => [owner.id, owner]));
  return {
    counts: countsOf([], before.unchanged),
    changes: [],
    owners: [...owners.values()].map((owner): OwnerResult => ({ ...owner, transitioned: false, drifts: [] })),
    ownerCount: runs.length,
    orphans: before.orphans,
    problems: [],
    warnings: before.warnings,
    ending: 'complete',
    listed: [...lists.values()].flatMap(({ listed }) => listed ?? []),
    inputs: [],
    findings: { ...before, lists: Object.fromEntries([...lists].map(([kind, { digests }]) => [kind, digests])) },
    isByCheckpoint: true,
  };
}

async function relistAll(context: Context, before: Findings['lists']): Promise<Map<string, Relisted> | undefined> {
  const kinds = kindsIn(context.ledger);
  const relisting = Object.entries(before).map(async ([kind, digests]): Promise<[string, Relisted][]> => {
    const type = kinds.get(kind);
    const relisted = type && (await relist(context, type, digests));
    return relisted ? [[kind, relisted]] : [];
  });
  const lists = new Map((await Promise.all(relisting)).flat());
  return lists.size === kinds.size ? lists : undefined;
}

async function stillExists({ client, identity }: Context, name: string): Promise<boolean> {
  const live = await client.get(await client.discovery.require(NAMESPACES), namespaceNamed(name));
  const mark = live && markOf(live);
  return live !== undefined && !live.metadata.deletionTimestamp && !(mark && isMarkedBy(mark, identity));
}

/** Whether the owners that vary render as they did, and the objects whose turn it is pass their verification. */
async function wantTheSame(context: CheckContext, before: Findings, all: OwnerRun[]): Promise<boolean> {
  const { client, ledger, preflight, verify } = context;
  const varying = new Set(before.varying.owners);
  const turns = typeof verify === 'object' ? turnsOf(verify, all, before.verifiable) : new Map<string, Set<number>>();
  const due = all.filter(({ owner }) => varying.has(owner.id) || turns.has(owner.id));
  // Programs go by what is on record, and the server's warnings are kept there.
  const recorded = before.warnings.length > 0 ? due.map(({ owner }) => owner.id) : before.varying.owners;
  if (recorded.length > 0) await ledger.load(recorded.length > MOST_LOADED_SINGLY ? undefined : recorded);
  await preflight;
  const catalog = new Catalog(client.discovery);
  const { runs, problems } = await render(context, due, catalog);
  const varied = runs.filter(({ owner }) => varying.has(owner.id));
  if (digestOf(context, varied, problems) !== before.varying.digest) return false;

  const sample = dueAmong(runs, turns).values();
  const trusted = await Promise.all(sample.map((desired) => trustedFor(context, catalog, desired)));
  return !(await verifyAll(context, catalog, trusted.flat())).includes(true);
}

/** The lists show that the object is as recorded, so it can stand in for its record, which costs more to read. */
async function trustedFor(context: Context, catalog: Catalog, desired: DesiredObject): Promise<Trusted[]> {
  const { client, ledger, identity } = context;
  const { manifest, implicit, run, key } = desired;
  const live = await client.get(await catalog.resourceOf(manifest), manifest);
  const mark = live && markOf(live);
  // Such a namespace is not ours, or is verified with the owner that describes it.
  if (!live || (implicit && !(mark && isMarkedBy(mark, identity) && mark.owner === run.owner.id))) return [];
  const { warnings } = ledger.summariesOf([run.owner.id])[0]?.objects.find((each) => keyOf(each) === key) ?? {};
  return [{ manifest, uid: live.metadata.uid, mark, content: fingerprintOf(context, live), warnings }];
}
