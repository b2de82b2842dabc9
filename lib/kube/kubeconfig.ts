import * as z from 'zod';
import { InputError } from '../base/errors.ts';
import { readAsText } from '../yaml/read.ts';

const text = z.string().nullish();
const flag = text.transform((value) => /^(true|yes|on|y)$/i.test(value ?? ''));
const listOf = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const clusterSchema = z.object({
  server: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'disable-compression': flag,
  'tls-server-name': text,
  'proxy-url': text,
});

const execSchema = z.looseObject({
  command: z.string(),
  args: listOf(z.string()),
  env: listOf(z.object({ name: z.string(), value: text })),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  'token-file': text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  username: text,
  password: text,
  as: text,
  'as-groups': listOf(z.string()),
  exec: execSchema.nullish(),
  'auth-provider': z.looseObject({ name: z.string() }).nullish(),
});

const named = listOf(z.looseObject({ name: z.string() }));

const fileSchema = z.object({
  'current-context': text,
  contexts: listOf(z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: text }) })),
  clusters: named,
  users: named,
});

export type ExecConfig = z.infer<typeof execSchema>;

/** One context of a kubeconfig. Parsing it reads no file and runs nothing. */
export interface KubeContext {
  cluster: z.infer<typeof clusterSchema>;
  user: z.infer<typeof userSchema>;
}

/** `place` names the kubeconfig in errors, which never quote its content. */
export function parseKubeconfig(source: string, place: string, contextName?: string): KubeContext {
  const [document] = readAsText(source, place);
  if (!document) throw new InputError(`${place} is not a valid kubeconfig: it is empty`);
  const file = parse(fileSchema, document.value, place);
  const names = file.contexts.map(({ name }) => name);
  const wanted = contextName || file['current-context'] || (names.length === 1 ? names[0] : undefined);
  const context = file.contexts.find(({ name }) => name === wanted)?.context;
  if (!context) {
    const problem = wanted ? `has no context "${wanted}"` : 'has no current context';
    throw new InputError(`${place} ${problem}; set "context" to one of its contexts (${names.join(', ') || 'none'})`);
  }
  const cluster = file.clusters.find(({ name }) => name === context.cluster);
  const user = file.users.find(({ name }) => name === context.user);
  if (!cluster) throw new InputError(`${place}: context "${wanted}" names a cluster that is not there`);
  if (context.user && !user) throw new InputError(`${place}: context "${wanted}" names a user that is not there`);
  return {
    cluster: parse(clusterSchema, cluster.cluster, `${place}, cluster "${cluster.name}"`),
    user: parse(userSchema, user?.user ?? {}, `${place}, user "${context.user}"`),
  };
}

function parse<T extends z.ZodType>(schema: T, value: unknown, place: string): z.infer<T> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const causes = result.error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
  throw new InputError(`${place} is not a valid kubeconfig: ${causes.join('; ')}`);
}
