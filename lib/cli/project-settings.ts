import { InputError } from '../base/errors.ts';
import type { ProjectSpec } from '../workspace/schema.ts';

/** The options of `project add` and `project set`. */
export interface Settings {
  label?: string[];
  value?: string[];
  domainValue?: string[];
  unsetLabel?: string[];
  unsetValue?: string[];
}

/** The project with the settings made, in the form of an event's detail. It is not checked yet. */
export function withSettings(
  { id, labels, values, domains = {} }: { id: string } & Partial<ProjectSpec>,
  settings: Settings,
): object {
  const inDomains = pairsOf('--domain-value', settings.domainValue).map(([key, value]) => {
    const [domain = '', name] = splitAt('.', key);
    if (name === undefined) throw new InputError(`--domain-value ${key}: write it as DOMAIN.NAME=VALUE`);
    return { domain, pair: [name, value] satisfies [string, string] };
  });
  const domainValues = [...new Set([...Object.keys(domains), ...inDomains.map(({ domain }) => domain)])].map(
    (domain) => {
      const pairs = inDomains.filter((each) => each.domain === domain).map(({ pair }) => pair);
      return [domain, { values: changed(domains[domain]?.values, settings.unsetValue, pairs) }];
    },
  );
  return {
    id,
    labels: changed(labels, settings.unsetLabel, pairsOf('--label', settings.label)),
    values: changed(values, settings.unsetValue, pairsOf('--value', settings.value)),
    domains: Object.fromEntries(domainValues),
  };
}

function changed(map: object | undefined, unset: string[] | undefined, pairs: [string, string][]): object {
  return Object.fromEntries([...Object.entries(map ?? {}).filter(([key]) => !unset?.includes(key)), ...pairs]);
}

function pairsOf(option: string, texts: string[] = []): [string, string][] {
  return texts.map((text) => {
    const [name, value] = splitAt('=', text);
    if (!name || value === undefined) throw new InputError(`${option} ${text}: write it as NAME=VALUE`);
    return [name, value];
  });
}

function splitAt(separator: string, text: string): [string, string?] {
  const at = text.indexOf(separator);
  return at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}
