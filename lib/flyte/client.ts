import type * as z from 'zod';
import type { AttributeRow } from './attributes.ts';
import { fetchJson, urlAt } from './http.ts';
import { type FlyteConfig, isRefusal, type Login, logIn } from './login.ts';
import { type AdminProject, attributeList, projectPage } from './replies.ts';

export interface Listing {
  projects: AdminProject[];
  rows: AttributeRow[];
}

type Get = <Reply>(schema: z.ZodType<Reply>, path: string, query: Record<string, string>) => Promise<Reply>;

/** Leaves a tick the time to store the projects and start its passes. */
const TIME_LIMIT_MS = 20_000;
const PAGE_SIZE = 500;
const MAX_PAGES = 200;

/** Reads Flyte Admin's HTTP API. It keeps its token for as long as that is good, since providers ration them. */
export class FlyteAdmin {
  readonly config: FlyteConfig;
  readonly #readSecret: (() => Promise<string>) | undefined;
  #login?: Login;

  constructor(config: FlyteConfig, readSecret?: () => Promise<string>) {
    this.config = config;
    this.#readSecret = readSecret;
  }

  /** Every project with every attribute, or an error: never a part. */
  async list(signal = AbortSignal.timeout(TIME_LIMIT_MS)): Promise<Listing> {
    const kept = this.#login && this.#login.expires > Date.now() ? this.#login : undefined;
    this.#login = kept ?? (await this.#logIn(signal));
    const headers = this.#login?.headers;
    const get: Get = (schema, path, query) =>
      fetchJson(schema, { url: urlAt(this.config.endpoint, `/api/v1/${path}`, query), headers, signal });
    try {
      // Archived projects are listed only when asked for. Attributes come last, so that none is older than its project.
      const projects = [...(await listProjects(get, 'ne(state,1)')), ...(await listProjects(get, 'eq(state,1)'))];
      return { projects, rows: await listRows(get) };
    } catch (cause) {
      if (!isRefusal(cause) || cause.status === 400) throw cause;
      this.#login = undefined;
      if (kept) return this.list(signal);
      const advice = this.#readSecret ? 'the token needs the scope "all"' : 'set flyte.clientId and flyte.clientSecret';
      throw new Error(`${cause.message}; ${advice}`, { cause });
    }
  }

  async #logIn(signal: AbortSignal): Promise<Login | undefined> {
    return this.#readSecret && logIn(this.config, (await this.#readSecret()).trim(), signal);
  }
}

async function listProjects(get: Get, filters: string): Promise<AdminProject[]> {
  const found = new Map<AdminProject['id'], AdminProject>();
  let token = '';
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await get(projectPage, 'projects', { limit: String(PAGE_SIZE), filters, ...(token && { token }) });
    for (const project of page.projects ?? []) found.set(project.id, project);
    // With no projects, Admin may hand out the same token for ever.
    if (!page.token || !page.projects?.length) return [...found.values()];
    if (page.token === token) break;
    token = page.token;
  }
  throw new Error(`the list of projects does not end: a page token repeats, or there are over ${MAX_PAGES} pages`);
}

async function listRows(get: Get): Promise<AttributeRow[]> {
  const { configurations } = await get(attributeList, 'matchable_attributes', { resource_type: 'CLUSTER_RESOURCE' });
  return (configurations ?? []).flatMap(({ project, domain, workflow, launchPlan, attributes }) => {
    const row = attributes?.clusterResourceAttributes;
    if (!project || !row || workflow || launchPlan) return [];
    return [{ project, domain: domain || undefined, attributes: row.attributes ?? {} }];
  });
}
