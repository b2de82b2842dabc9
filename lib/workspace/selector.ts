import { InputError } from '../base/errors.ts';

export type Labels = Readonly<Record<string, string>>;

/** All requirements must hold, so an empty selector matches everything. */
export type Selector = Requirement[];

export interface Requirement {
  /** As it was written. */
  text: string;
  key: string;
  holds(value: string | undefined): boolean;
}

const NAME = '[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?';
const KEY = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${NAME}`;
export const LABEL_KEY = new RegExp(`^${KEY}$`);
const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`);
const EXISTENCE = new RegExp(`^(!?)\\s*(${KEY})$`);
const COMPARISON = new RegExp(`^(${KEY})\\s*(==|=|!=|<|>)\\s*(\\S*)$`);
const MEMBERSHIP = new RegExp(`^(${KEY})\\s+(in|notin)\\s*\\(([^()]*)\\)$`);

/** Reads what `kubectl --selector` takes. */
export function parseSelector(text = ''): Selector {
  if (text.trim() === '') return [];
  return text.split(/,(?![^()]*\))/).map((part) => parseRequirement(part.trim()));
}

export function matches(selector: Selector, labels: Labels): boolean {
  return unmet(selector, labels) === undefined;
}

/** The first requirement that the labels fail. */
export function unmet(selector: Selector, labels: Labels): Requirement | undefined {
  return selector.find(({ key, holds }) => !holds(Object.hasOwn(labels, key) ? labels[key] : undefined));
}

function parseRequirement(text: string): Requirement {
  const [, not, existing] = EXISTENCE.exec(text) ?? [];
  if (existing) return { text, key: existing, holds: (value) => (value === undefined) === (not === '!') };

  const [, key, operator, operand = ''] = COMPARISON.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  const values = operand.split(',').map((value) => value.trim());
  const ordering = operator === '<' || operator === '>';
  if (!key || !values.every((value) => (ordering ? /^\d+$/ : LABEL_VALUE).test(value))) {
    throw new InputError(
      `"${text}" is not a label selector; write it like team=ml, tier in (prod, staging) or !legacy`,
    );
  }
  if (ordering) {
    const sign = operator === '<' ? -1 : 1;
    return { text, key, holds: (value = '') => /^\d+$/.test(value) && Math.sign(+value - +operand) === sign };
  }
  const wanted = operator !== '!=' && operator !== 'notin';
  return { text, key, holds: (value) => (value !== undefined && values.includes(value)) === wanted };
}
