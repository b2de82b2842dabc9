import { once } from '../../../base/memo.ts';
import type { RenderedObject } from '../../../engine/source.ts';
import type { Chart } from '../../../workspace/content.ts';
import { readDocuments } from '../../../yaml/read.ts';
import { toYaml } from '../../../yaml/write.ts';
import { chartText, joinTraits, type Traits, traitsOf } from './chart-traits.ts';
import type { ClusterView } from './cluster-view.ts';
import { withHooksPlaced } from './hooks.ts';
import { objectsIn } from './output.ts';
import type { Recipe } from './recipe.ts';
import type { ProgramRequest } from './request.ts';
import { runTool } from './tools.ts';

const REMOTE_SCHEMA = /"\$ref"\s*:\s*"https?:/;

const studies = new WeakMap<Chart, { traits: Traits; flags: string[] }>();

/** `helm template`, for the owners of one pass. */
export class Helm {
  readonly #view?: ClusterView;
  readonly #signal?: AbortSignal;
  readonly #shared = new Map<string, { namespace: string; objects: Promise<RenderedObject[]> }>();

  constructor(view: ClusterView | undefined, signal: AbortSignal | undefined) {
    this.#view = view;
    this.#signal = signal;
  }

  async recipe(content: Chart, { values, namespace }: ProgramRequest): Promise<Recipe> {
    const { chart, release, digest, hooks, regenerate } = content;
    const names = content.values?.names ?? [];
    await values.load(names);
    const data = content.values?.fill(values).data ?? {};
    const used = names.flatMap((name) => values.get(name) ?? []);
    const study = once(studies, content, () => studyOf(content));
    const traits = joinTraits(study.traits, traitsOf(JSON.stringify(data)));
    const [version, served] = await Promise.all([
      traits.version ? this.#view?.version() : undefined,
      traits.apis === 'all' || traits.apis.length > 0 ? this.#view?.apis() : undefined,
    ]);
    const apis = served?.filter((api) => traits.apis === 'all' || traits.apis.includes(api));

    const run = async (): Promise<RenderedObject[]> => {
      const command = [
        ...['helm', 'template', '--include-crds', '--skip-tests', '--values=-', `--namespace=${namespace}`],
        ...study.flags,
        ...(version ? [`--kube-version=${version}`] : []),
        ...(apis ?? []).map((api) => `--api-versions=${api}`),
        ...['--', release, `./${chart}`],
      ];
      const text = await runTool(content, { command, input: toYaml(data), signal: this.#signal });
      return withHooksPlaced(objectsOf(text, chart), hooks);
    };
    const common = ['helm', chart, digest, release, hooks, data, version, apis];
    return {
      inputs: [...common, namespace],
      secrets: used.filter(({ secret }) => secret).map(({ text }) => text),
      apis,
      regenerate,
      run: traits.namespace || traits.random ? run : () => this.#runShared(JSON.stringify(common), namespace, run),
      mayVary: () => traits.random,
    };
  }

  /** Tenants that differ only in a namespace which the chart does not read need one run between them. */
  async #runShared(key: string, namespace: string, run: Recipe['run']): Promise<RenderedObject[]> {
    const first = once(this.#shared, key, () => ({ namespace, objects: run() }));
    const objects = await first.objects;
    // A chart can also print its whole context, without naming any part of it.
    return first.namespace !== namespace && JSON.stringify(objects).includes(first.namespace) ? run() : objects;
  }
}

function studyOf({ files }: Chart): { traits: Traits; flags: string[] } {
  const text = chartText(files);
  // Helm would download such a schema.
  return { traits: traitsOf(text), flags: REMOTE_SCHEMA.test(text) ? ['--skip-schema-validation'] : [] };
}

/** Helm heads each document with the chart's name and the template's path. */
function objectsOf(text: string, chart: string): RenderedObject[] {
  return text.split(/^(?=---\n# Source: )/m).flatMap((part) => {
    const origin = chart + (/^---\n# Source: [^/\n]*(.*)/.exec(part)?.[1] ?? '');
    return objectsIn(readDocuments(part, `the output of ${origin}`), origin);
  });
}
