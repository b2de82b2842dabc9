import { messageOf } from '../base/errors.ts';
import { once } from '../base/memo.ts';
import { type PassOptions, runPass } from '../engine/pass.ts';
import type { PassResult } from '../engine/result.ts';
import type { Source } from '../engine/source.ts';
import { Stragglers } from '../engine/stragglers.ts';
import type { KubeClient } from '../kube/client.ts';
import { Redactor } from '../kube/redactor.ts';
import { tenantOf } from '../sources/profiles/owner-id.ts';
import type { Sveltos } from '../sources/sveltos/index.ts';
import type { Checkpoint } from '../state/checkpoints.ts';
import type { Confirmation } from '../state/confirmations.ts';
import type { Lease } from '../state/lease.ts';
import type { Workspace } from '../workspace/load.ts';
import type { Project } from '../workspace/project.ts';
import { allowsCheckpoint, checkpointedPass, checkpointOf } from './checkpoint.ts';
import { fenceOf } from './fence.ts';
import type { Fleet } from './fleet.ts';
import { recordPass } from './history/passes.ts';
import { checkIdentity } from './identity.ts';
import { PauseGuard } from './pause-guard.ts';
import { isInForce, spentAmong } from './projects/deletion.ts';
import { mergeProjects } from './projects/projects.ts';
import { controllerSources, type SourceContext, workspaceSources } from './sources.ts';

export type { PassOptions };

type Setting = Partial<PassOptions> & {
  workspace: Workspace;
  stored: Project[];
  onlyProject?: string;
  /** For a plan: a confirmation that is not stored, and counts as if it were. */
  supposed?: Confirmation;
  /** Default: unless `onlyProject` is given. */
  withControllers?: boolean;
  /** Without one, nothing is deleted. */
  lease?: Lease;
  /** Whether this process will run another pass soon, so that this one need not wait for a slow answer. */
  goesOn?: boolean;
};

/** One pass, with what has been opened and read for it. */
type Opened = SourceContext &
  Pick<PassOptions, 'cluster' | 'client' | 'ledger' | 'identity' | 'digest' | 'epoch'> & {
    pauses: PauseGuard;
    /** Also those that are no longer in force. */
    confirmations: Confirmation[];
    takesCheckpoint: boolean;
    checkpoint?: Checkpoint;
  };

const MANY_TENANTS = 3000;
const DAY_MS = 86_400_000;
const stragglersOf = new WeakMap<KubeClient, Stragglers>();

/** Hands the engine all that it needs for one cluster, once that is known to be the right one. */
export async function passOver(fleet: Fleet, cluster: string, setting: Setting): Promise<PassResult> {
  const pass = await open(fleet, cluster, setting);
  const preflight = checkIdentity(pass);
  // The engine reports the failure.
  const identityWarnings = preflight.catch(() => undefined);
  const controllers = (setting.withControllers ?? pass.onlyProject === undefined) ? await controllerSources(pass) : [];
  const sveltos = await sveltosFor(pass, identityWarnings);

  const options = { ...optionsFor(pass, setting), preflight };
  const sources = (): Source[] =>
    [...workspaceSources(pass), ...controllers].map((source) => sveltos?.withSummaries(source) ?? source);
  const result = await (pass.takesCheckpoint
    ? checkpointedPass(pass, options, setting.stored, pass.checkpoint)
    : runPass({ ...options, sources: sources() }));

  const unrecorded = pass.readOnly ? [] : await followUp(pass, setting, result, sveltos);
  return pass.pauses.noteIn({
    ...result,
    warnings: [...((await identityWarnings) ?? []), ...result.warnings, ...unrecorded],
    problems: [...result.problems, ...(result.ending === 'failed' ? [] : (sveltos?.problems() ?? []))],
    inputs: [...result.inputs, ...(sveltos?.inputs ?? [])],
  });
}

async function open(fleet: Fleet, cluster: string, setting: Setting): Promise<Opened> {
  const { workspace, stored, onlyProject, supposed, lease, signal, epoch, dryRun: readOnly = false } = setting;
  const isWhole = onlyProject === undefined;
  const pauses = new PauseGuard(fleet, cluster);
  const ledger = setting.ledger ?? fleet.ledgerOf(cluster);
  const isRoutine = lease !== undefined && isWhole && allowsCheckpoint(workspace, cluster, setting);
  const [client, digest, confirmations, checkpoint] = await Promise.all([
    fleet.clientOf(workspace, cluster),
    fleet.digest(),
    isWhole ? fleet.confirmations.list(cluster) : [],
    isRoutine ? checkpointOf(fleet, cluster, ledger) : undefined,
    pauses.read(),
  ]);
  const projects = mergeProjects(workspace, stored, onlyProject);
  const tenants = projects.length * Object.keys(workspace.config.domains).length;
  if (tenants >= MANY_TENANTS) (await import('./heap.ts')).keepHeapTight();
  return {
    fleet,
    cluster,
    workspace,
    projects,
    onlyProject,
    readOnly,
    signal,
    epoch,
    client,
    ledger,
    digest,
    pauses,
    confirmations,
    checkpoint,
    identity: fleet.identityIn(workspace),
    redactor: new Redactor(),
    confirmed: [...confirmations, ...(supposed ? [supposed] : [])].filter((each) => isInForce(each, projects)),
    takesCheckpoint: isRoutine && confirmations.length === 0,
  };
}

/** Consulting it can write, so that waits until the cluster is known to be the right one. */
async function sveltosFor(pass: Opened, isRightCluster: Promise<unknown>): Promise<Sveltos | undefined> {
  const { config } = pass.workspace;
  const agent = config.mode === 'report' ? undefined : config.clusters[pass.cluster]?.sveltos;
  if (!agent || !(await isRightCluster)) return undefined;
  const { consultSveltos } = await import('../sources/sveltos/index.ts');
  return consultSveltos({ ...pass, ...agent, collects: pass.onlyProject === undefined && !pass.readOnly });
}

function optionsFor(pass: Opened, setting: Setting): Omit<PassOptions, 'sources'> {
  const { fleet, cluster, client, ledger, identity, redactor, digest, pauses, epoch } = pass;
  const { workspace, stored, lease, goesOn, ...options } = setting;
  const { config, profiles } = workspace;
  const { tickMs } = fleet.services;
  const turn = epoch === undefined ? undefined : { turn: epoch, passesPerDay: tickMs && DAY_MS / tickMs };
  // A plan may be of projects that are not stored yet.
  const newestOf = async (project: string): Promise<Project | undefined> =>
    pass.readOnly ? stored.find(({ id }) => id === project) : fleet.projects.get(project);
  const isNewest = async (owner: string, version?: number): Promise<boolean> =>
    (await newestOf(tenantOf(owner)?.project ?? ''))?.version === version;
  let versions: Map<string, number | undefined> | undefined;
  const versionRead = (owner: string): number => {
    versions ??= new Map(stored.map(({ id, version }) => [id, version]));
    return versions.get(tenantOf(owner)?.project ?? '') ?? 0;
  };
  return {
    mayDelete: lease ? fenceOf(pass, lease, stored) : async () => false,
    pauseOn: (object, owners) => pauses.pauseOn(client, object, owners),
    ...options,
    cluster,
    client,
    ledger,
    identity,
    redactor,
    digest,
    verify: options.verify ?? turn,
    stragglers: goesOn ? once(stragglersOf, client, () => new Stragglers(true)) : new Stragglers(false),
    isNewest: ({ id, version }) => isNewest(id, version),
    isOfNewerInput: async ({ owner, version = 0, state }) =>
      state !== 'kept' && version > versionRead(owner) && isNewest(owner, version),
    adoptNamespaces: config.adoptNamespaces,
    hasProfile: (profile) => profiles.some(({ name }) => name === profile),
    leaves: (profile) => (profiles.find(({ name }) => name === profile) ?? config).mode === 'report',
  };
}

/** What follows a pass that is no plan. Returns warnings. */
async function followUp(pass: Opened, setting: Setting, result: PassResult, sveltos?: Sveltos): Promise<string[]> {
  const { fleet, cluster } = pass;
  const { ending, changes, postponed } = result;
  const warnings = await recordPass(fleet, cluster, result, setting.allowMassDelete).then(
    () => [],
    (error) => [`cluster ${cluster}: cannot add this pass to the history: ${messageOf(error)}`],
  );
  if (ending !== 'failed') await sveltos?.announce(changes);
  if (ending === 'complete' && postponed) {
    const spent = spentAmong(pass.confirmations, setting, postponed);
    // One that cannot be removed now covers nothing any more, and the next pass tries again.
    await Promise.allSettled(spent.map((each) => fleet.confirmations.remove(cluster, each)));
  }
  return warnings;
}
