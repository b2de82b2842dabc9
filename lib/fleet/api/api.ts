import { delay } from '../../base/delay.ts';
import { batchesOf } from '../../base/lists.ts';
import { problemAt } from '../../workspace/issues.ts';
import type { Workspace } from '../../workspace/load.ts';
import { type Project, ProjectRefusal } from '../../workspace/project.ts';
import type { Fleet } from '../fleet.ts';
import { hiddenValuesOf } from '../hidden-values.ts';
import { unmasked } from '../projects/masked-values.ts';
import { pageOfProjects } from '../projects/page.ts';
import { type Submission, submitProject } from '../projects/submit.ts';
import { type ProjectView, settingsOf, showProject, viewOf, whenSettled } from '../projects/view.ts';
import { type Observer, observeError } from '../telemetry/observer.ts';
import {
  type ApiReply,
  type ApiRequest,
  bodyOf,
  checkPreconditions,
  etagOf,
  HttpError,
  problemOf,
  queryOf,
  replyOf,
} from './http.ts';
import { openApiOf } from './openapi.ts';
import { QUERIES } from './queries.ts';

/** What the API needs of whoever serves it. */
export interface ApiHost {
  fleet: Fleet;
  observer: Observer;
  authentication: 'bearer' | 'iam';
  /** The time between passes. */
  intervalMs: number;
  /** Ends any wait. */
  signal: AbortSignal;
  /** Starts the fast path. A host that runs it itself says when it has ended, which spares a wait its polling. */
  provision(project: Project, workspace: Workspace): Promise<{ ended?: Promise<unknown> }>;
}

interface Exchange extends ApiHost {
  request: ApiRequest;
  workspace: Workspace;
  search: string;
  id: string;
}

type Operation = (exchange: Exchange) => Promise<ApiReply>;

const ROUTES: [RegExp, Record<string, Operation>][] = [
  [/^\/v1\/openapi\.json$/, { GET: describe }],
  [/^\/v1\/projects\/?$/, { GET: list }],
  [/^\/v1\/projects\/([^/]+)$/, { GET: get, PUT: put, DELETE: archive }],
];

/** A function's reply may have 6 MB, and quoting can double it. */
const PAGE_BYTES = 2_000_000;

/** A slow cluster must not keep back the news that another has failed. */
const PROVISION_PATIENCE_MS = 1000;

/** What a GET gives beside the settings. A PUT ignores them, so that a portal can send back what it has read. */
const READ_ONLY = ['origin', 'version', 'state', 'cause', 'tenants', 'requestId'];

/** The project API. It never throws. */
export async function serveApi(host: ApiHost, request: ApiRequest): Promise<ApiReply> {
  const { method, url, caller } = request;
  const [path = '', ...query] = url.split('?');
  const reply = await route(host, request, path, query.join('?')).catch((error) => problemOf(error, host.observer));
  if (method !== 'GET')
    host.observer.log('INFO', 'request', { method, path: path.slice(0, 100), status: reply.status, caller });
  return reply;
}

async function route(host: ApiHost, request: ApiRequest, path: string, search: string): Promise<ApiReply> {
  const [pattern, operations] = ROUTES.find(([each]) => each.test(path)) ?? [];
  if (!pattern || !operations) throw new HttpError(404, 'no such path; /v1/openapi.json lists those that there are');
  const operation = operations[request.method];
  const allow = Object.keys(operations).join(', ');
  if (!operation) throw new HttpError(405, `this path takes only ${allow}`, { allow });
  const { services, rollout } = host.fleet;
  if (!services.folder && !(await rollout.get())) throw new HttpError(503, 'nothing is published yet');
  const workspace = await services.workspaces.newest();
  return operation({ ...host, request, workspace, search, id: pattern.exec(path)?.[1] ?? '' });
}

async function describe({ workspace, authentication }: Exchange): Promise<ApiReply> {
  return replyOf(200, openApiOf(workspace.config, authentication));
}

async function list({ fleet, workspace, search }: Exchange): Promise<ApiReply> {
  const { limit, after = '' } = queryOf(QUERIES.list, search);
  const rest = await pageOfProjects(fleet, workspace, { after, limit: limit + 1 });
  const isHidden = await hiddenValuesOf(fleet, workspace);
  const [projects = []] = batchesOf(
    rest.slice(0, limit).map((project) => settingsOf(project, isHidden)),
    limit,
    PAGE_BYTES,
  );
  return replyOf(200, { projects, next: projects.length < rest.length ? projects.at(-1)?.id : undefined });
}

async function get(exchange: Exchange): Promise<ApiReply> {
  return replyAfter(exchange, queryOf(QUERIES.get, exchange.search).wait, 200);
}

async function put(exchange: Exchange): Promise<ApiReply> {
  const { fleet, workspace, request, id, intervalMs, observer } = exchange;
  const { dryRun, wait } = queryOf(QUERIES.put, exchange.search);
  const body = await bodyOf(request);
  if ((body.id ?? id) !== id)
    throw new ProjectRefusal('invalid project', [problemAt(['id'], 'must be the one in the path, or be left out')]);
  const detail = Object.fromEntries(Object.entries(body).filter(([key]) => !READ_ONLY.includes(key)));
  const isHidden = await hiddenValuesOf(fleet, workspace);
  const { project, isNew } = await submitProject(fleet, workspace, {
    ...submissionOf(exchange, dryRun),
    cause: 'updated',
    isHidden,
    leavesHistoryPending: true,
    detail: (current) => unmasked(detail, current, isHidden),
  });
  if (dryRun === 'true') return rehearsal(await viewOf(fleet, workspace, project, intervalMs));
  // The project is stored, so the next pass does what this could not.
  const started = await exchange.provision(project, workspace).catch((error) => void observeError(observer, error));
  const status = isNew ? 201 : 200;
  const reply =
    wait === undefined
      ? projectReply(status, await viewOf(fleet, workspace, project, intervalMs))
      : await replyAfter(exchange, wait, status, started?.ended);
  await fleet.projects.moveToHistory(id);
  return reply;
}

async function archive(exchange: Exchange): Promise<ApiReply> {
  const { fleet, workspace, request, id, intervalMs } = exchange;
  const { dryRun } = queryOf(QUERIES.archive, exchange.search);
  const { project } = await submitProject(fleet, workspace, {
    ...submissionOf(exchange, dryRun),
    cause: 'archived',
    precondition(current) {
      if (!current) throw notFound(id);
      checkPreconditions(request, current.version);
    },
  });
  const view = await viewOf(fleet, workspace, project, intervalMs);
  return dryRun === 'true' ? rehearsal(view) : projectReply(200, view);
}

function submissionOf({ id, request }: Exchange, dryRun: string | undefined): Omit<Submission, 'cause'> {
  return {
    id,
    by: { via: 'api', name: request.caller },
    dryRun: dryRun === 'true',
    precondition: (current) => checkPreconditions(request, current?.version),
  };
}

/** The project as it is once it has settled, or once the time is up. */
async function replyAfter(
  { fleet, id, intervalMs, signal }: Exchange,
  seconds: number | undefined,
  status: number,
  provisioned?: Promise<unknown>,
): Promise<ApiReply> {
  const timeUp = new AbortController();
  using _timer = setTimeout(() => timeUp.abort(), (seconds ?? 0) * 1000);
  const over = seconds ? AbortSignal.any([signal, timeUp.signal]) : AbortSignal.abort();
  if (provisioned) await Promise.race([provisioned, delay(PROVISION_PATIENCE_MS, over)]);
  const view = await whenSettled(() => showProject(fleet, id, intervalMs), over);
  if (!view) throw notFound(id);
  const isUndecided = seconds !== undefined && ['waiting', 'paused', 'unknown'].includes(view.state);
  return projectReply(isUndecided ? 202 : status, view);
}

function projectReply(status: number, view: ProjectView): ApiReply {
  return replyOf(status, view, view.version === undefined ? {} : { etag: etagOf(view.version) });
}

/** It has no version, since nothing was stored. */
function rehearsal(view: ProjectView): ApiReply {
  return replyOf(200, { ...view, version: undefined });
}

function notFound(id: string): HttpError {
  return new HttpError(404, `no project "${id.slice(0, 100)}"`);
}
