import { type Digest, keyedDigest } from '../../../base/digest.ts';
import { once } from '../../../base/memo.ts';
import { selectorOf } from '../../../engine/object/marks.ts';
import type { RenderedObject } from '../../../engine/source.ts';
import type { KubeClient } from '../../../kube/client.ts';
import type { Redactor } from '../../../kube/redactor.ts';
import type { Ledger } from '../../../state/ledger.ts';
import { OutputStore, type Slot } from '../../../state/outputs.ts';
import type { Table } from '../../../state/table.ts';
import type { Workspace } from '../../../workspace/load.ts';
import type { Project } from '../../../workspace/project.ts';
import { profileId } from '../owner-id.ts';
import { ClusterView } from './cluster-view.ts';
import { counterpartsIn } from './counterparts.ts';
import { explained } from './failure.ts';
import { Functions } from './function.ts';
import { UnaskedInputError } from './function-inputs.ts';
import { hasGenerated, type KeptOutput, keepGenerated } from './generated.ts';
import { Helm } from './helm.ts';
import { kustomizeRecipe } from './kustomize.ts';
import { inheritance, isDispensable, type PlacedOutput, unusedOutputs } from './leftovers.ts';
import { liveCounterparts, withLiveVariants } from './live-output.ts';
import type { ProgramRenderer, ProgramRequest, Recipe } from './request.ts';
import { refuseSecretNames } from './secret-names.ts';
import { maskedOutput, withoutSecrets } from './stand-ins.ts';

export interface ProgramOptions {
  workspace: Workspace;
  cluster: string | undefined;
  client?: KubeClient;
  ledger?: Ledger;
  projects: Project[];
  onlyProject?: string;
  table: Table;
  key: string;
  redactor: Redactor;
  readOnly: boolean;
  /** For showing: whatever a secret may have gone into becomes MASK. */
  masked?: boolean;
  signal?: AbortSignal;
  /** If given, a profile that needs the cluster renders nothing without one, rather than fail. Never for a pass. */
  onLeftOut?(profile: string): void;
}

interface Output extends PlacedOutput, Pick<Recipe, 'apis' | 'regenerate'> {
  /** The keyed digest of the recipe's inputs. */
  input: string;
}

interface Runs extends Pick<Recipe, 'runLater'> {
  first: RenderedObject[];
  /** A second run, for a program that may generate values. */
  twin?: RenderedObject[];
}

/** Runs Helm, Kustomize and functions for one pass, but only where no stored output has the same inputs. */
export class Programs implements ProgramRenderer {
  readonly #options: ProgramOptions;
  readonly #digest: Digest;
  readonly #store: OutputStore<Output>;
  readonly #view?: ClusterView;
  readonly #helm: Helm;
  readonly #functions: Functions;
  readonly #builds = new Map<string, Promise<RenderedObject[]>>();
  #tidied?: Promise<void>;

  constructor(options: ProgramOptions) {
    const { table, key, cluster = '', client, onlyProject, workspace, redactor, signal } = options;
    this.#options = options;
    this.#digest = keyedDigest(key);
    const narrow = onlyProject !== undefined;
    const labelSelector = selectorOf({ installation: workspace.config.name });
    this.#store = new OutputStore({ table, key, cluster, narrow });
    this.#view = client && new ClusterView(client, { labelSelector, narrow });
    this.#helm = new Helm(this.#view, signal);
    this.#functions = new Functions({ view: this.#view, directory: workspace.directory, redactor, signal });
  }

  async render(request: ProgramRequest): Promise<RenderedObject[]> {
    this.#tidied ??= this.#dropLeftovers();
    await this.#tidied;
    return this.#objectsFor(request).catch((error) => {
      const { onLeftOut, redactor } = this.#options;
      if (!onLeftOut || !(error instanceof UnaskedInputError)) throw explained(error, request.profile.name, redactor);
      onLeftOut(request.profile.name);
      return [];
    });
  }

  async #objectsFor(request: ProgramRequest): Promise<RenderedObject[]> {
    const { ownerId, namespace } = request;
    const { name: profile, content } = request.profile;
    if (content.kind === 'kustomize') {
      const slot = { owner: profileId(profile), profile };
      return once(this.#builds, profile, () => this.#kept(slot, kustomizeRecipe(content, this.#options.signal), ''));
    }
    const recipe = await (content.kind === 'helm'
      ? this.#helm.recipe(content, request)
      : this.#functions.recipe(content, request));
    return this.#kept({ owner: ownerId, profile }, recipe, namespace);
  }

  async #kept(slot: Slot, recipe: Recipe, home: string): Promise<RenderedObject[]> {
    const { redactor, masked } = this.#options;
    const output = await this.#outputOf(slot, recipe, home);
    for (const secret of output.exposed) redactor.add(secret);
    const hasSecrets = recipe.secrets.length > 0;
    const objects = hasSecrets ? output.objects.map((object) => ({ ...object, sensitive: true })) : output.objects;
    return masked && (hasSecrets || hasGenerated(output)) ? maskedOutput(objects, recipe) : objects;
  }

  /** Returns only what is stored, so that of two racing writers both apply the passwords of the first. */
  async #outputOf(slot: Slot, recipe: Recipe, home: string): Promise<Output> {
    const { apis, regenerate } = recipe;
    const input = this.#digest([recipe.inputs, regenerate]);
    let runs: Runs | undefined;
    for (let stored = await this.#store.find(slot); ; stored = await this.#store.reread(slot)) {
      const before = stored && this.#store.open(stored);
      // Older output with passwords is stored once more, to record its namespace.
      if (before?.input === input && (before.homes || !hasGenerated(before))) return before;
      let kept: KeptOutput | undefined = before;
      if (!kept || before?.input !== input) {
        await this.#view?.confirmGone(before?.apis?.filter((api) => apis && !apis.includes(api)) ?? []);
        runs ??= await runsOf(recipe, hasGenerated(before));
        kept = await this.#continued(runs, before, slot, recipe, home);
      }
      const homes = [...new Set([...(before?.homes ?? []), home])];
      const output = { ...kept, input, apis, regenerate, homes };
      if (this.#options.readOnly || (await this.#store.replace(slot, stored, output))) return output;
    }
  }

  /** A run's output, with all kept that need not change. */
  async #continued(
    runs: Runs,
    before: Output | undefined,
    slot: Slot,
    recipe: Recipe,
    home: string,
  ): Promise<KeptOutput> {
    const { first, twin, runLater } = runs;
    if (before && before.regenerate !== recipe.regenerate) return keepGenerated(first, twin, {});
    const live = this.#view?.liveOutput(slot, home);
    const renamed = lazily(async () => {
      return live && !before ? liveCounterparts(first, counterpartsIn(twin ?? [], first), live) : [];
    });
    const inherited = lazily(async () => {
      const others = (await this.#store.beside(slot)).map((stored) => ({ stored, output: this.#store.open(stored) }));
      return inheritance(others, home, this.#options.workspace);
    });
    const kept = await keepGenerated(first, twin, {
      before,
      home,
      inherited,
      live: async ({ manifest }, index, isRenamed) => (isRenamed ? (await renamed())[index] : live?.get(manifest)),
    });
    if (before || !live) return kept;
    return { ...kept, objects: await withLiveVariants(kept.objects, first, { ...recipe, runLater }, live) };
  }

  async #dropLeftovers(): Promise<void> {
    const { readOnly, onlyProject, ledger, workspace, projects } = this.#options;
    const view = this.#view;
    if (readOnly || onlyProject !== undefined || !ledger || !view) return;
    const unused = unusedOutputs(await this.#store.all(), { ledger, workspace, projects, now: Date.now() });
    const namespaces = lazily(() => view.namespaces());
    // What cannot be deleted now harms nobody, and the next pass tries again.
    await Promise.allSettled(
      unused.map(
        async (stored) => (await isDispensable(this.#store.open(stored), namespaces)) && this.#store.delete(stored),
      ),
    );
  }
}

/** No error of these runs, and no name in their output, holds a secret. */
async function runsOf(recipe: Recipe, hasGenerated: boolean): Promise<Runs> {
  const guarded = (run: () => Promise<RenderedObject[]>, generates: boolean): Promise<RenderedObject[]> =>
    run().catch(async (error) => {
      throw await withoutSecrets(error, recipe, generates);
    });
  const first = await guarded(recipe.run, hasGenerated || recipe.mayVary([]));
  const twin = hasGenerated || recipe.mayVary(first) ? await guarded(recipe.run, true) : undefined;
  const { runLater: later } = recipe;
  const runLater = later && lazily(() => guarded(later, twin !== undefined));
  await refuseSecretNames(first, twin, { ...recipe, runLater });
  return { first, twin, runLater };
}

function lazily<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let value: Promise<Value> | undefined;
  return () => (value ??= make());
}
