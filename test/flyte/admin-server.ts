import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { LOOPBACK, listenOnLoopback } from '../../scripts/local/server.ts';
import type { Loose } from '../support/scenario.ts';

export interface Seen {
  url: URL;
  headers: IncomingHttpHeaders;
  form: URLSearchParams;
}

const STATES = ['ACTIVE', 'ARCHIVED', 'SYSTEM_GENERATED', 'SYSTEM_ARCHIVED'];

/** Flyte Admin's HTTP routes, with their paging and authentication, for one test. */
export class AdminServer {
  url = '';
  projects: { id: string; state?: string; labels?: Record<string, string> }[] = [];
  rows: { project: string; domain?: string; workflow?: string; attributes: Record<string, string> }[] = [];
  domains: string[] = [];
  camelCase = false;
  /** With a client, the API needs a token. */
  client?: { id: string; secret: string; sentIn: 'header' | 'form' };
  token = 'first-token';
  /** Answers in the server's place if it returns anything. */
  intercept?: (request: Seen, response: ServerResponse) => unknown;
  readonly requests: Seen[] = [];

  static async start(): Promise<AdminServer> {
    const admin = new AdminServer();
    const server = createServer(async (request, response) => {
      const url = new URL(request.url ?? '', admin.url);
      const seen = { url, headers: request.headers, form: new URLSearchParams(await text(request)) };
      admin.requests.push(seen);
      if (admin.intercept?.(seen, response)) return;
      const reply = admin.#answer(seen);
      if (typeof reply === 'number') response.writeHead(reply).end(JSON.stringify({ echo: seen }));
      else response.end(JSON.stringify(reply));
    });
    admin.url = `http://${LOOPBACK}:${await listenOnLoopback(server)}`;
    onTestFinished(() => void server.close().closeAllConnections());
    return admin;
  }

  requestsTo(path: string): Seen[] {
    return this.requests.filter(({ url }) => url.pathname.endsWith(path));
  }

  #answer(seen: Seen): Loose | number {
    const { pathname, searchParams } = seen.url;
    if (pathname === '/.well-known/oauth-authorization-server') return { token_endpoint: `${this.url}/oauth2/token` };
    if (pathname === '/config/v1/flyte_client') {
      return { scopes: ['all'], audience: 'flyte', [this.#name('authorization_metadata_key')]: 'x-flyte-token' };
    }
    if (pathname === '/oauth2/token') return this.#grant(seen);
    if (this.client && seen.headers['x-flyte-token'] !== `Bearer ${this.token}`) return 401;
    if (pathname === '/api/v1/projects') return this.#page(searchParams);
    if (pathname !== '/api/v1/matchable_attributes') return 404;
    const rows = searchParams.get('resource_type') === 'CLUSTER_RESOURCE' ? this.rows : [];
    return {
      configurations: rows.map(({ attributes, domain = '', ...row }) => ({
        ...row,
        domain,
        attributes: { [this.#name('cluster_resource_attributes')]: { attributes } },
      })),
    };
  }

  #grant({ headers, form }: Seen): Loose | number {
    const basic = atob(headers.authorization?.replace('Basic ', '') ?? '').split(':');
    const [id, secret] =
      this.client?.sentIn === 'form'
        ? [form.get('client_id'), form.get('client_secret')]
        : basic.map(decodeURIComponent);
    if (id !== this.client?.id || secret !== this.client?.secret) return 401;
    if (form.get('grant_type') !== 'client_credentials' || form.get('scope') !== 'all') return 400;
    return { access_token: this.token, token_type: 'bearer', expires_in: 3600 };
  }

  /** The token is an offset, and is given whenever a page is full. */
  #page(query: URLSearchParams): Loose | number {
    const [, operator, state] = /^(eq|ne)\(state,(\d)\)$/.exec(query.get('filters') ?? 'ne(state,1)') ?? [];
    if (!operator) return 400;
    const [offset, limit] = [Number(query.get('token')), Number(query.get('limit'))];
    const projects = this.projects
      .filter((project) => ((project.state ?? 'ACTIVE') === STATES[Number(state)]) === (operator === 'eq'))
      .slice(offset, offset + limit)
      .map(({ labels, ...project }) => ({
        ...project,
        domains: this.domains.map((id) => ({ id, name: id })),
        labels: labels ? { values: labels } : null,
      }));
    return { projects, token: projects.length === limit ? String(offset + limit) : '' };
  }

  #name(snakeCase: string): string {
    return this.camelCase ? snakeCase.replace(/_(.)/g, (_, letter) => letter.toUpperCase()) : snakeCase;
  }
}
