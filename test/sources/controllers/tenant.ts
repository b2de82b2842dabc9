import { expect } from 'vitest';
import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import { type Loose, Scenario } from '../../support/scenario.ts';

export const TRIGGERS = 'kubeless.io/v1beta1/cronjobtriggers';
export const FUNCTIONS = 'kubeless.io/v1beta1/functions';
export const REGISTRIES = 'reposure.puccini.cloud/v1alpha1/registries';
export const CRON_JOBS = 'batch/v1/cronjobs';
export const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

/** A namespace at the restricted Pod Security level, in which one controller serves what is declared. */
export class Tenant extends Scenario {
  static async of(cluster: LocalCluster, controller: string, settings: Loose = {}): Promise<Tenant> {
    const tenant = new Tenant(cluster, {}, { projects: {} });
    tenant.config.controllers = { [controller]: { namespaces: [`*-${tenant.id}`], ...settings } };
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await tenant.create('/api/v1/namespaces', { metadata: { name: tenant.namespace(), labels } });
    // The controller manager, if there is one, may be first.
    await cluster.api('POST', tenant.pathOf('serviceaccounts'), { metadata: { name: 'default' } });
    return tenant;
  }

  async declare(collection: string, kind: string, name: string, spec: Loose, metadata: Loose = {}): Promise<Loose> {
    const apiVersion = collection.slice(0, collection.lastIndexOf('/'));
    return this.create(collection, { apiVersion, kind, metadata: { name, ...metadata }, spec });
  }

  trigger(name: string, spec: Loose, metadata?: Loose): Promise<Loose> {
    return this.declare(TRIGGERS, 'CronJobTrigger', name, { schedule: '@yearly', ...spec }, metadata);
  }

  function(name: string, spec: Loose = {}, metadata?: Loose): Promise<Loose> {
    return this.declare(FUNCTIONS, 'Function', name, spec, metadata);
  }

  registry(name: string, spec: Loose): Promise<Loose> {
    return this.declare(REGISTRIES, 'Registry', name, { type: 'oci', ...spec });
  }

  async all(collection: string): Promise<Loose[]> {
    return (await this.get(collection))?.items;
  }

  async childOf(owner: string, collection = CRON_JOBS): Promise<Loose | undefined> {
    return (await this.all(collection)).find(({ metadata }) => metadata.ownerReferences?.[0].name === owner);
  }

  async ready(collection: string, name: string): Promise<Loose | undefined> {
    return (await this.get(`${collection}/${name}`))?.status?.conditions[0];
  }

  /** Such as `Warning FunctionNotFound`, sorted. */
  async eventsOn(name: string): Promise<string[]> {
    const events = (await this.all('events')).filter(({ involvedObject }) => involvedObject.name === name);
    return events.map(({ type, reason }) => `${type} ${reason}`).sort();
  }

  async served(...collections: string[]): Promise<void> {
    for (const collection of collections) await expect.poll(() => this.get(collection)).toBeDefined();
  }
}
