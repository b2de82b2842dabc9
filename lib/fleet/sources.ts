import type { Source } from '../engine/source.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Ledger } from '../state/ledger.ts';
import { type SourceContext, workspaceSources } from './profile-sources.ts';

export interface PassContext extends SourceContext {
  cluster: string;
  client: KubeClient;
  ledger: Ledger;
  /** The lease's, for a pass that holds one. */
  epoch?: number;
}

/** Every source that a pass over the cluster has. */
export async function sourcesOf(context: PassContext): Promise<Source[]> {
  const { fleet, workspace, cluster, readOnly, onlyProject } = context;
  const { mode, clusters } = workspace.config;
  const isWhole = onlyProject === undefined;
  const sources = [...workspaceSources(context), ...(isWhole ? await controllerSources(context) : [])];
  const sveltos = clusters[cluster]?.sveltos;
  if (!sveltos || mode === 'report') return sources;
  const { withSveltos } = await import('../sources/sveltos/index.ts');
  const identity = fleet.identityIn(workspace);
  return withSveltos(sources, { ...context, ...sveltos, identity, collects: isWhole && !readOnly });
}

async function controllerSources({ fleet, workspace: { config }, client }: PassContext): Promise<Source[]> {
  const { cronTriggers, registries } = config.controllers;
  if (!cronTriggers && !registries) return [];
  const { declaredSource } = await import('../sources/controllers/index.ts');
  const mode = config.mode === 'report' ? 'report' : 'enforce';
  const sources: Source[] = [];
  if (cronTriggers) {
    const { cronTriggerController } = await import('../sources/controllers/cron-triggers/index.ts');
    const controller = cronTriggerController(cronTriggers);
    sources.push(declaredSource(controller, { client, mode, namespaces: cronTriggers.namespaces }));
  }
  if (registries) {
    const { registryController } = await import('../sources/controllers/registries/index.ts');
    const controller = registryController(registries, client, await fleet.digest());
    sources.push(declaredSource(controller, { client, mode, namespaces: registries.namespaces }));
  }
  return sources;
}
