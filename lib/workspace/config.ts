import { InputError } from '../base/errors.ts';
import { isMap, type Json, valueAt } from '../base/json.ts';
import { isBuiltIn, placeholdersIn, splitText } from '../templates/placeholder.ts';
import { inputErrorAt } from '../yaml/events.ts';
import { type Path, readAsText, type TextDocument } from '../yaml/read.ts';
import { check, type Problem, problemAt } from './issues.ts';
import { unknownDomains } from './project.ts';
import { CONFIG_FILE, type Config, configSchema, type Values } from './schema.ts';

/** kubestamp.yaml, and the means to point into it. */
export interface ConfigFile {
  config: Config;
  /** `kubestamp.yaml:12`. */
  placeOf(path: Path): string;
  errorAt(path: Path, cause: string): InputError;
}

const MAX_PROBLEMS = 10;

export function readConfig(text: string): ConfigFile {
  const [document, second] = readAsText(text, CONFIG_FILE);
  if (!document) throw inputErrorAt(CONFIG_FILE, 1, 'is empty; start with templates, domains, clusters and projects');
  if (second) throw inputErrorAt(CONFIG_FILE, second.lineOf([]), 'a second document; remove the --- above it');
  const placeOf = (path: Path): string => `${CONFIG_FILE}:${document.lineOf(path)}`;
  const refusal = (problems: Problem[]): InputError => {
    const lines = problems.slice(0, MAX_PROBLEMS).map(({ path, message }) => `${placeOf(path)}: ${message}`);
    return new InputError(lines.join('\n'));
  };

  typeListValues(document.value, [], document);
  const result = check(configSchema, document.value);
  if ('problems' in result) throw refusal(result.problems);
  const config = result.data;
  const problems = [
    ...Object.entries(config.projects).flatMap(([id, project]) => unknownDomains(project, config, ['projects', id])),
    ...valueMapsOf(config).flatMap(({ path, values }) => nestedValues(values, path, placeOf)),
  ];
  if (problems.length > 0) throw refusal(problems);
  return { config, placeOf, errorAt: (path, cause) => refusal([problemAt(path, cause)]) };
}

/** Every `values` map in the file. */
export function valueMapsOf(config: Config): { path: string[]; values: Values }[] {
  const within = (path: string[], holders: Record<string, { values: Values }>): { path: string[]; values: Values }[] =>
    Object.entries(holders).map(([name, { values }]) => ({ path: [...path, name, 'values'], values }));
  return [
    { path: ['values'], values: config.values },
    ...(['clusters', 'domains', 'projects'] as const).flatMap((key) => within([key], config[key])),
    ...Object.entries(config.projects).flatMap(([id, { domains }]) => within(['projects', id, 'domains'], domains)),
  ];
}

/** In a value that is written as a list, `80` and `"80"` differ, which reading as text has lost. */
function typeListValues(value: Json | undefined, path: string[], document: TextDocument): void {
  if (!isMap(value) || path[0] === 'profiles') return;
  for (const key of Object.keys(value)) {
    const child = valueAt(value, key);
    if (Array.isArray(child) && path.at(-1) === 'values') value[key] = document.typedAt([...path, key]);
    else typeListValues(child, [...path, key], document);
  }
}

function nestedValues(values: Values, path: string[], placeOf: ConfigFile['placeOf']): Problem[] {
  return Object.entries(values).flatMap(([name, value]) => {
    if (typeof value !== 'string' || !value.includes('{{')) return [];
    return placeholdersIn(splitText(value, placeOf([...path, name])))
      .filter((placeholder) => !placeholder.mayBeForeign && !isBuiltIn(placeholder.name))
      .map(({ name: inner }) => {
        const cause = `a value may use only the built-ins, not "${inner}"; for the text, write {{ ${inner} | literal }}`;
        return problemAt([...path, name], cause);
      });
  });
}
