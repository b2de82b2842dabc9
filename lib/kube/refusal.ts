import { STATUS_CODES } from 'node:http';
import type { KubeError } from './errors.ts';

const NAME = '([\\w.:/@-]{1,253})';
/** How the server begins a refusal of one object. What follows may be a policy's own words. */
const FORBIDDEN = '^\\S+(?: "[^"]*")? is forbidden: ';

/** Who refused. Each is tied to the start of the message, where nothing is quoted but names. */
const REFUSERS: [string, string][] = [
  [`^admission webhook "${NAME}" denied`, 'the webhook "$1" denied it'],
  [`^Internal error occurred: failed calling webhook "${NAME}"`, 'the webhook "$1" could not be called'],
  [`${FORBIDDEN}ValidatingAdmissionPolicy '${NAME}'`, 'the policy "$1" denied it'],
  [`${FORBIDDEN}User "${NAME}" cannot (\\w+) resource "${NAME}"`, 'it is forbidden: User "$1" cannot $2 resource "$3"'],
  [`${FORBIDDEN}user .* is attempting to grant RBAC`, 'it grants rights that our login lacks'],
  [`${FORBIDDEN}(?:exceeded|failed) quota: ([\\w.-]{1,253})`, 'the quota "$1" does not allow it'],
  [`${FORBIDDEN}violates PodSecurity "${NAME}"`, 'it violates PodSecurity "$1"'],
  [`${FORBIDDEN}error looking up service account`, 'its service account does not exist'],
  [`^namespaces "${NAME}" not found`, 'the namespace "$1" does not exist'],
];

/** What the server's validators say, and what we say for it. Nothing that they match is shown. */
const FAULTS: [RegExp, string][] = [
  [/field not declared in schema/, 'unknown field'],
  [/expected (string|numeric|boolean|map|list)|cannot (unmarshal|convert)|must be of type/, 'wrong type'],
  [/illegal base64/, 'not base64'],
  [/quantities must match|unable to parse quantity/, 'not a quantity'],
  [/immutable|may not change|cannot change/, 'immutable'],
  [/must be no more than|may not be (longer|more) than|too (long|large)/i, 'too long'],
  [/a valid label must/, 'not a valid label'],
  [/valid config key|name part must|prefix part/, 'not a valid key'],
  [/^Required value/, 'required'],
  [/^Unsupported value/, 'not a supported value'],
  [/^Duplicate value|duplicate entries/, 'a duplicate'],
  [/^Forbidden/, 'forbidden'],
];

const SCHEMA_FIELD = /^failed to create typed patch object \([^)]*\): (?:errors:\s+)?\.(\S+): /;
const MOST_CAUSES = 5;

/** A refusal in our own words, for an object whose values must not be shown. */
export function safeAccountOf({ status, message, causes }: KubeError, maskField: (field: string) => string): string {
  const refusers = REFUSERS.map(([pattern, words]) => [new RegExp(`${pattern}.*`, 's'), words] as const);
  const [pattern, words] = refusers.find(([each]) => each.test(message)) ?? [];
  const faultIn = (text = ''): string | undefined => FAULTS.find(([each]) => each.test(text))?.[1];
  const named = causes.length > 0 ? causes : [{ field: SCHEMA_FIELD.exec(message)?.[1], message }];
  const faults = named.flatMap(({ field, message: text }) =>
    field ? `${maskField(field)}: ${faultIn(text) ?? 'invalid'}` : ((pattern ? undefined : faultIn(text)) ?? []),
  );
  const refuser =
    pattern && words ? message.replace(pattern, words) : `the server refused it (${status} ${STATUS_CODES[status]})`;
  const details = [...new Set(faults)].slice(0, MOST_CAUSES).join('; ');
  return `${refuser}${details && `: ${details}`}. Its own words are left out, as they may quote a secret`;
}

const SAFE_WARNING =
  /^(would violate PodSecurity "[\w.:]+"|[\w./]+ \w+ is deprecated in v[\d.]+\+|Validation failed for ValidatingAdmissionPolicy '[\w.-]+')/;

/** The start of a warning, where the server's own words stand. */
export function safeWarningOf(text: string): string {
  return `${SAFE_WARNING.exec(text)?.[0] ?? 'the server warns of it'}. The rest is left out, as it may quote a secret`;
}
