import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { totalsOf } from '../../lib/cli/output/totals.ts';
import { Fleet } from '../../lib/fleet/fleet.ts';
import { embeddedServices } from '../../lib/fleet/local.ts';
import { planCluster, type ReconcileOptions } from '../../lib/fleet/reconcile.ts';
import { folderWorkspaces } from '../../lib/fleet/rollout/workspaces.ts';
import type { Services } from '../../lib/fleet/services.ts';
import { type SyncOptions, syncFleet } from '../../lib/fleet/sync.ts';
import type { OutcomeEvent } from '../../lib/fleet/telemetry/outcome-events.ts';
import { type ClusterOptions, type LocalCluster, startCluster } from '../../scripts/local/cluster.ts';
import { kubestamp } from './cli.ts';
import { type Files, writeFiles, writeWorkspace } from './workspace.ts';

/** A real cluster for all the tests of a file. Its members can be used once the tests have begun. */
export function useCluster(options?: ClusterOptions): LocalCluster {
  const cluster = {} as LocalCluster;
  beforeAll(async () => void Object.assign(cluster, await startCluster(options)));
  afterAll(() => cluster.stop?.());
  return cluster;
}

// biome-ignore lint/suspicious/noExplicitAny: tests reach into configurations and objects freely
export type Loose = Record<string, any>;

let count = 0;

/**
 * A workspace with a warm fleet on embedded state, for one test. It has an installation name and a domain of its own,
 * so that the tests of a file can share a cluster: project `a` lives in `this.namespace('a')`.
 */
export class Scenario {
  readonly id = `t${++count}`;
  readonly folder = writeWorkspace({});
  readonly events: OutcomeEvent[] = [];
  readonly config: Loose;
  /** Put over the embedded services when the fleet is next opened. */
  services: Partial<Services> = {};
  readonly #cluster: LocalCluster;
  #fleet?: Fleet;

  /** Each template is a file of the folder `templates`: text, or an object. */
  constructor(cluster: LocalCluster, templates: Record<string, string | Loose>, config: Loose = {}) {
    this.#cluster = cluster;
    this.config = {
      name: this.id,
      templates: Object.keys(templates).length > 0 ? './templates' : undefined,
      domains: { [this.id]: {} },
      clusters: { east: { kubeconfig: { file: cluster.kubeconfigFile } } },
      projects: { a: {} },
      ...config,
    };
    for (const [name, template] of Object.entries(templates)) this.template(name, template);
    this.write({});
    onTestFinished(() => this.restart());
  }

  namespace(project = 'a'): string {
    return `${project}-${this.id}`;
  }

  /** Writes or, with no content, removes a template. */
  template(name: string, content?: string | Loose): void {
    const path = `templates/${name}.yaml`;
    if (content === undefined) rmSync(join(this.folder, path));
    else writeFiles(this.folder, { [path]: typeof content === 'string' ? content : JSON.stringify(content) });
  }

  /** Writes the files, and `config` as it is now. */
  write(files: Files = {}): void {
    writeFiles(this.folder, { 'kubestamp.yaml': JSON.stringify(this.config), ...files });
  }

  /** The warm fleet, with the workspace as it is now. */
  async fleet(): Promise<Fleet> {
    this.write();
    const announce = async (events: OutcomeEvent[]) => void this.events.push(...events);
    this.#fleet ??= new Fleet({
      ...embeddedServices(this.folder, await folderWorkspaces(this.folder), false),
      announce,
      ...this.services,
    });
    await this.#fleet.services.workspaces.newest(true);
    return this.#fleet;
  }

  async sync(options?: SyncOptions) {
    const reports = await syncFleet(await this.fleet(), options);
    return { ...totalsOf(reports), reports };
  }

  async plan(options?: ReconcileOptions) {
    const report = await planCluster(await this.fleet(), 'east', options);
    return { ...totalsOf([report]), changes: report.changes };
  }

  cli(...args: string[]) {
    this.write();
    return kubestamp(['-C', this.folder, ...args]);
  }

  async summary(owner = `tenant/a/${this.id}`) {
    const ledger = (await this.fleet()).ledgerOf('east');
    await ledger.load();
    return ledger.summaries.find((summary) => summary.owner === owner);
  }

  /** A live object by a path such as `configmaps/app`, `apps/v1/deployments/web` or `/api/v1/nodes/x`. */
  async get(path: string, project = 'a'): Promise<Loose | undefined> {
    const { status, body } = await this.#cluster.api('GET', this.pathOf(path, project));
    if (status !== 200 && status !== 404) throw new Error(`GET ${path}: ${body.message}`);
    return status === 200 ? body : undefined;
  }

  /** Edits an object as someone else would: a merge patch or, given a list, a JSON patch. */
  edit(path: string, patch: Loose, manager = 'intruder'): Promise<Loose> {
    const type = `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json`;
    return this.#send('PATCH', `${this.pathOf(path)}?fieldManager=${manager}`, patch, type);
  }

  create(collection: string, object: Loose, manager = 'intruder'): Promise<Loose> {
    return this.#send('POST', `${this.pathOf(collection)}?fieldManager=${manager}`, object);
  }

  delete(path: string): Promise<Loose> {
    return this.#send('DELETE', this.pathOf(path));
  }

  pathOf(path: string, project = 'a'): string {
    if (path.startsWith('/')) return path;
    const [, group, rest] = /^(?:([^/]+\/v\d\w*)\/)?(.*)$/.exec(path) ?? [];
    return `${group ? `/apis/${group}` : '/api/v1'}/namespaces/${this.namespace(project)}/${rest}`;
  }

  /** Drops all that is in memory, as a cold start does. */
  async restart(): Promise<void> {
    await this.#fleet?.[Symbol.asyncDispose]();
    this.#fleet = undefined;
  }

  async loseState(): Promise<void> {
    await this.restart();
    rmSync(join(this.folder, '.kubestamp'), { recursive: true, force: true });
  }

  async #send(method: string, path: string, body?: Loose, type?: string): Promise<Loose> {
    const reply = await this.#cluster.api(method, path, body, type);
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.body.message}`);
    return reply.body;
  }
}

/** What kubestamp has asked of the cluster while `action` ran, by the API server's audit log. */
export async function requestsDuring(cluster: LocalCluster, action: () => Promise<unknown>) {
  await cluster.mark();
  await action();
  return (await cluster.requests()).filter(({ userAgent }) => userAgent.startsWith('kubestamp'));
}
