import { type Digest, keyedDigest } from '../../../base/digest.ts';
import { once } from '../../../base/memo.ts';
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
import { explained } from './failure.ts';
import { Functions } from './function.ts';
import { UnaskedInputError } from './function-inputs.ts';
import { type Settled, settle } from './generated.ts';
import { Helm } from './helm.ts';
import { kustomizeRecipe } from './kustomize.ts';
import { goneOutputs } from './leftovers.ts';
import { refuseSecretNames } from './output.ts';
import type { Recipe } from './recipe.ts';
import type { ProgramRenderer, ProgramRequest } from './request.ts';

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
  signal?: AbortSignal;
  /** If given, a profile that needs the cluster renders nothing without one, rather than fail. Never for a pass. */
  onLeftOut?(profile: string): void;
}

interface Output extends Settled, Pick<Recipe, 'apis' | 'regenerate'> {
  /** The keyed digest of the recipe's inputs. */
  input: string;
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
    this.#store = new OutputStore({ table, key, cluster, narrow: onlyProject !== undefined });
    this.#view = client && new ClusterView(client);
    this.#helm = new Helm(this.#view, signal);
    this.#functions = new Functions({ view: this.#view, directory: workspace.directory, redactor, signal });
  }

  async render(request: ProgramRequest): Promise<RenderedObject[]> {
    this.#tidied ??= this.#dropGoneOutputs();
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

  async #kept(slot: Slot, recipe: Recipe, namespace: string): Promise<RenderedObject[]> {
    const { objects, exposed } = await this.#outputOf(slot, recipe, namespace);
    for (const secret of exposed) this.#options.redactor.add(secret);
    return recipe.secrets.length > 0 ? objects.map((object) => ({ ...object, sensitive: true })) : objects;
  }

  /** Returns only what is stored, so that of two racing writers both apply the passwords of the first. */
  async #outputOf(slot: Slot, recipe: Recipe, namespace: string): Promise<Output> {
    const { apis, regenerate } = recipe;
    const input = this.#digest([recipe.inputs, regenerate]);
    let runs: RenderedObject[][] | undefined;
    for (let stored = await this.#store.find(slot); ; stored = await this.#store.reread(slot)) {
      const before = stored && this.#store.open(stored);
      if (before?.input === input) return before;
      await this.#view?.confirmGone(before?.apis?.filter((api) => apis && !apis.includes(api)) ?? []);
      runs ??= await runsOf(recipe, namespace);
      const isFreshStart = before !== undefined && before.regenerate !== regenerate;
      const settled = await settle(runs, isFreshStart ? {} : { before, live: this.#view?.liveIn(namespace) });
      const output = { ...settled, input, apis, regenerate };
      if (this.#options.readOnly || (await this.#store.replace(slot, stored, output))) return output;
    }
  }

  async #dropGoneOutputs(): Promise<void> {
    const { readOnly, onlyProject, ledger, workspace, projects } = this.#options;
    if (readOnly || onlyProject !== undefined || !ledger) return;
    const gone = goneOutputs(await this.#store.all(), { ledger, workspace, projects, now: Date.now() });
    // What cannot be deleted now harms nobody, and the next pass tries again.
    await Promise.allSettled(gone.map((stored) => this.#store.delete(stored)));
  }
}

async function runsOf(recipe: Recipe, namespace: string): Promise<RenderedObject[][]> {
  const first = await recipe.run();
  refuseSecretNames(first, recipe.secrets, namespace);
  return recipe.mayVary(first) ? [first, await recipe.run()] : [first];
}
