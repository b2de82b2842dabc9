import * as z from 'zod';
import { messageOf } from '../base/errors.ts';
import { isMap } from '../base/json.ts';
import { isBuiltIn } from '../templates/placeholder.ts';
import { spelledValue } from '../yaml/dialect.ts';
import { LABEL_KEY, parseSelector } from './selector.ts';

// The building blocks of the schemas. kubestamp.yaml is read as text, so these also give scalars their types.

export const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
export const DNS_LABEL_RULE = 'at most 63 lower-case letters, digits and "-", with a letter or digit at each end';

export const text = z.string().min(1, 'must not be empty');
export const flag = z.preprocess(spelled, z.boolean());
export const amount = z.preprocess(spelled, z.number().min(0));
export const count = z.preprocess(spelled, z.int().min(1));
export const seconds = z.preprocess(spelled, z.number('must be a number of seconds').positive().max(86_400));
export const url = z.url({ protocol: /^https?$/, error: 'must be a URL that starts with https:// or http://' });

export const dnsLabel = z.string().regex(DNS_LABEL, `must be ${DNS_LABEL_RULE}`);
export const identifier = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'must be at most 63 letters, digits, ".", "_" and "-", from a letter or digit');

export const valueName = z
  .string()
  .regex(/^\w[\w.-]{0,127}$/, 'must be at most 128 letters, digits, ".", "_" and "-"')
  .refine((name) => !isBuiltIn(name), 'is built in and cannot be set; choose another name');

/** Editors and JSON senders see `4` and `true` as typed, so these count as text. */
export const scalarText = z
  .union([z.string(), z.number(), z.boolean()], { error: 'must be text; write "" for an empty one' })
  .transform(String);

export const labels = dictionary(z.string().regex(LABEL_KEY, 'must be a Kubernetes label key'), scalarText);

export const selector = z.string('must be a label selector, such as team=ml').superRefine((value, context) => {
  try {
    parseSelector(value);
  } catch (error) {
    context.addIssue({ code: 'custom', message: messageOf(error) });
  }
});

export const secretId = text.describe('The name or ARN of a secret in Secrets Manager.');
export const secretKey = text.optional().describe('The field to take from a secret that holds a JSON object.');

export const reference = z.union(
  [
    section({ secret: secretId, key: secretKey }),
    section({ env: text.describe('An environment variable.') }),
    section({ file: text.describe('A file, relative to the workspace.') }),
  ],
  { error: 'must be one of { secret: NAME }, { env: NAME } and { file: PATH }' },
);

export type Reference = z.output<typeof reference>;

export const values = dictionary(
  valueName,
  z.union([scalarText, z.array(z.unknown()).transform((list) => JSON.stringify(list)), ...reference.options], {
    error: 'must be text ("" if empty), a list, { secret: NAME }, { env: NAME } or { file: PATH }; put a map in quotes',
  }),
).describe('Values for placeholders. The more specific wins: workspace, cluster, domain, project, project and domain.');
export type Values = z.output<typeof values>;

/** A map with fixed keys. A key with nothing after it counts as absent, and nothing at all as an empty map. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
  { blankIsAbsent = true } = {},
): z.ZodType<z.output<z.ZodObject<Shape, z.core.$strict>>> {
  const strict = z.strictObject(shape, {
    // The formatter needs the known keys to suggest one, and an issue carries nothing else of its schema.
    error: (issue) => (issue.code === 'unrecognized_keys' ? Object.keys(shape).join(' ') : undefined),
  });
  return z.preprocess((input) => {
    if (isBlank(input)) return {};
    if (!isMap(input) || !blankIsAbsent) return input;
    return Object.fromEntries(Object.entries(input).map(([key, value]) => [key, value ?? undefined]));
  }, strict);
}

/** A map from names. It has no prototype, so a name like `constructor` is like any other. */
export function dictionary<Value extends z.ZodType>(
  key: z.ZodType<string, string>,
  value: Value,
): z.ZodType<Record<string, z.output<Value>>> {
  const record = z.record(key, value).overwrite((entries) => Object.assign(Object.create(null), entries));
  const checked = z.preprocess((input, context) => {
    // zod would drop this key in silence.
    if (isMap(input) && Object.hasOwn(input, '__proto__')) {
      context.addIssue({ code: 'custom', path: ['__proto__'], message: 'is reserved; choose another name' });
    }
    return isBlank(input) ? {} : input;
  }, record);
  return checked.prefault({});
}

export function spelled(input: unknown): unknown {
  // A leading zero in a count is padding, not octal.
  return typeof input === 'string' ? spelledValue(input.replace(/^0+(?=\d)/, '')) : input;
}

function isBlank(input: unknown): boolean {
  return input === null || input === '~' || input === 'null';
}
