import { setTimeout as sleep } from 'node:timers/promises';
import { type Json, parseExactJson } from '../../../base/json.ts';
import { once } from '../../../base/memo.ts';
import type { RenderedObject } from '../../../engine/source.ts';
import type { Scope } from '../../../templates/text.ts';
import type { Chart, Inputs } from '../../../workspace/content.ts';
import { readDocuments } from '../../../yaml/read.ts';
import { toYaml } from '../../../yaml/write.ts';
import { laterIn, withLaterClock, withoutLater, withSortedKeys } from './chart-edits.ts';
import { mapChartFiles } from './chart-files.ts';
import { chartText, joinTraits, type Traits, traitsOf } from './chart-traits.ts';
import type { ClusterView } from './cluster-view.ts';
import { QuotingError, reading } from './failure.ts';
import { withHooksPlaced } from './hooks.ts';
import { objectsIn } from './output.ts';
import type { ProgramRequest, Recipe } from './request.ts';
import { runTool } from './tools.ts';

/** What is learnt of a chart once. */
interface Study {
  traits: Traits;
  flags: string[];
  readsClockUnseen: boolean;
  sorted: Inputs;
  later?: Inputs;
  /** Our name for a path that Helm printed. Only the chart's own names count, since a value can print any. */
  fileAt(path: string | undefined): string;
}

const FAILED_AT = /\bError: (?:[A-Za-z ]+ (?:at \(|on )|template: )?[\w.-]+(\/[\w./-]+)(:\d{1,5}\b)?/;
/** A subchart goes by its name or alias, whatever its folder is called. */
const ALIAS = /(?<=\b(?:name|alias)["']?: {0,9}["']?)[\w.-]+/g;
const REMOTE_SCHEMA = /"\$ref"\s*:\s*"https?:/;

const studies = new WeakMap<Chart, Study>();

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
    const used = names.map((name) => ({ name, text: '', ...values.get(name) }));
    const study = once(studies, content, () => studyOf(content));
    const traits = joinTraits(study.traits, traitsOf(JSON.stringify(data)));
    const [version, served] = await Promise.all([
      traits.version ? this.#view?.version() : undefined,
      traits.apis === 'all' || traits.apis.length > 0 ? this.#view?.apis() : undefined,
    ]);
    const apis = served?.filter((api) => traits.apis === 'all' || traits.apis.includes(api));

    const command = [
      ...['helm', 'template', '--include-crds', '--skip-tests', '--values=-', `--namespace=${namespace}`],
      ...study.flags,
      ...(version ? [`--kube-version=${version}`] : []),
      ...(apis ?? []).map((api) => `--api-versions=${api}`),
      ...['--', release, `./${chart}`],
    ];
    const template = async (files: Inputs, given: Json): Promise<RenderedObject[]> => {
      const text = await runTool(files, { command, input: toYaml(given), signal: this.#signal }).catch((error) => {
        throw located(error, study);
      });
      return reading("helm's output", () => withHooksPlaced(objectsOf(withoutLater(text), study), hooks));
    };
    const inputsWith = (given: Json): unknown[] => ['helm', chart, digest, release, hooks, given, version, apis];
    const run: Recipe['run'] = (standInFor) => {
      const given = (standInFor && content.values?.fill(withStandIns(values, standInFor)).data) ?? data;
      const alone = (): Promise<RenderedObject[]> => template(study.sorted, given);
      if (traits.namespace || traits.random) return alone();
      return this.#runShared(JSON.stringify(inputsWith(given)), namespace, alone);
    };
    const runLater = async (): Promise<RenderedObject[]> => {
      // These read the clock without `now`.
      if (study.readsClockUnseen) await sleep(1000, undefined, { signal: this.#signal });
      study.later ??= withLaterClock(study.sorted);
      const given = parseExactJson(
        JSON.stringify(data, (_, value) => (typeof value === 'string' ? laterIn(value) : value)),
      );
      // A chart may refuse a date that is far off.
      return template(study.later, given).catch(() => sleep(1000).then(() => template(study.sorted, data)));
    };
    return {
      inputs: [...inputsWith(data), namespace],
      secrets: used.filter(({ secret }) => secret),
      apis,
      regenerate,
      run,
      mayVary: () => traits.random,
      runLater: traits.clock ? runLater : undefined,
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

function studyOf(content: Chart): Study {
  const text = chartText(content.files);
  const names = new Set(['charts', ...(text.match(ALIAS) ?? [])]);
  mapChartFiles(content.files, (path, bytes) => {
    for (const name of path.split('/')) names.add(name);
    return bytes;
  });
  return {
    traits: traitsOf(text),
    // Helm would download such a schema.
    flags: REMOTE_SCHEMA.test(text) ? ['--skip-schema-validation'] : [],
    readsClockUnseen: /\{\{[^}]*\b(ago|durationRound|Release\.Time)\b/.test(text),
    sorted: withSortedKeys(content),
    fileAt: (path = '') =>
      content.chart +
      (path
        .split('/')
        .slice(1)
        .every((name) => names.has(name))
        ? path
        : ''),
  };
}

function withStandIns(values: Scope, standInFor: (secret: string) => string): Scope {
  const get: Scope['get'] = (name) => {
    const value = values.get(name);
    return value?.secret ? { ...value, text: standInFor(value.text) } : value;
  };
  return { get, adviceOn: (name) => values.adviceOn(name) };
}

/** Adds the template and line, which Helm names before anything that the chart says. */
function located(error: unknown, study: Study): unknown {
  if (!(error instanceof QuotingError)) return error;
  const [, path, line = ''] = FAILED_AT.exec(error.message) ?? [];
  const file = study.fileAt(path);
  return path && file.endsWith(path) ? new QuotingError(error.message, `${error.safe} at ${file}${line}`) : error;
}

/** Helm heads each document with the chart's name and the template's path. */
function objectsOf(text: string, study: Study): RenderedObject[] {
  return text.split(/^(?=---\n# Source: )/m).flatMap((part) => {
    const origin = study.fileAt(/^---\n# Source: [^/\n]*(.*)/.exec(part)?.[1]);
    return reading(`the output of ${origin}`, () => objectsIn(readDocuments(part, `the output of ${origin}`), origin));
  });
}
