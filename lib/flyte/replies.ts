import * as z from 'zod';
import { isMap } from '../base/json.ts';

// Admin leaves out, or sends as null, whatever has its default value.
const text = z.string().nullish();
const texts = z.record(z.string(), z.string()).nullish();

const project = message({
  id: text,
  labels: message({ values: texts }).nullish(),
  domains: z.array(message({ id: text })).nullish(),
  state: z.union([z.string(), z.number()]).nullish(),
});

const configuration = message({
  project: text,
  domain: text,
  workflow: text,
  launchPlan: text,
  attributes: message({ clusterResourceAttributes: message({ attributes: texts }).nullish() }).nullish(),
});

export type AdminProject = z.output<typeof project>;

export const projectPage = listing({ projects: z.array(project).nullish(), token: text });
export const attributeList = listing({ configurations: z.array(configuration).nullish() });

export const serverMetadata = message({ tokenEndpoint: z.url({ protocol: /^https?$/ }) });

export const clientSettings = message({
  scopes: z.array(z.string()).nullish(),
  audience: text,
  authorizationMetadataKey: z
    .string()
    .regex(/^[\w-]*$/, 'must be the name of a header')
    .nullish(),
});

export const grant = message({
  accessToken: z.string().regex(/^[!-~]+$/, 'must be a token'),
  expiresIn: z.coerce.number().nullish(),
});

/** Admin's field names are in snake_case or camelCase, by its version and the proxies before it. Map keys are data. */
function message<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const camelCase = (key: string): string => key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
  return z.preprocess(
    (input) =>
      isMap(input) ? Object.fromEntries(Object.entries(input).map(([key, value]) => [camelCase(key), value])) : input,
    z.object(shape),
  );
}

/** An empty list may be `{}`, but some other JSON, such as a gateway's error, must not pass for one. */
function listing<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const isListing = (input: unknown): boolean =>
    isMap(input) && (Object.keys(input).length === 0 || Object.keys(shape).some((key) => key in input));
  return z
    .unknown()
    .refine(isListing, `it has no "${Object.keys(shape)[0]}"`)
    .pipe(z.object(shape));
}
