import { expect } from 'vitest';
import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import type { Finished } from '../../../scripts/local/process.ts';
import type { Loose } from '../../support/scenario.ts';

/** One way to run kubestamp. Its workspace has `TEMPLATES`, `settings()`, and the clusters `canary` and `prod`. */
export interface Mode {
  /** The name of its only domain. */
  id: string;
  config: Loose;
  /** Runs a command, with `config` as it is now. */
  cli(...args: string[]): Promise<Finished>;
  /** Hands over `config` as a new revision. */
  roll(): Promise<unknown>;
  /** Lets routine passes run. */
  tick(): Promise<unknown>;
}

export const NOT_A_LABEL = 'no label!';

export const TEMPLATES = {
  app: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'app' }, data: { size: '{{ size }}' } },
  probe: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe', labels: { probe: '{{ probe }}' } } },
};

export function settings(): Loose {
  return { values: { size: 'small', probe: 'fine' }, projectValues: ['size'], rollout: [{ clusters: 'canary' }] };
}

/** The `size` in each project's ConfigMap of this name. */
export async function sizesOn({ api }: LocalCluster, domain: string, name = 'app'): Promise<Record<string, string>> {
  const { body } = await api('GET', `/api/v1/configmaps?fieldSelector=metadata.name=${name}`);
  const ours = body.items.filter(({ metadata }: Loose) => metadata.namespace.endsWith(`-${domain}`));
  return Object.fromEntries(ours.map(({ metadata, data }: Loose) => [metadata.namespace.split('-')[0], data.size]));
}

export async function tamper({ api }: LocalCluster, namespace: string): Promise<void> {
  const { status } = await api('PATCH', `/api/v1/namespaces/${namespace}/configmaps/app`, { data: { size: 'huge' } });
  expect(status).toBe(200);
}

/** The canary rejects a revision, which also moves a project into kubestamp.yaml. Life goes on behind it. */
export async function stopRepairAndRollBack(mode: Mode, canary: LocalCluster, prod: LocalCluster): Promise<void> {
  const sizes = (cluster: LocalCluster) => expect.poll(() => sizesOn(cluster, mode.id));
  const json = async (...args: string[]): Promise<Loose> => JSON.parse((await mode.cli(...args, '--json')).stdout);
  const status = () => expect.poll(() => json('status'));

  await mode.roll();
  await status().toMatchObject({ rollout: { done: 2 } });
  await mode.cli('project', 'add', 'moved', '--value', 'size=stored');

  mode.config.values = { size: 'large', probe: NOT_A_LABEL };
  mode.config.projects.moved = {};
  await mode.roll();
  await status().toMatchObject({
    rollout: { done: 0, stopped: expect.stringContaining('canary failed') },
    clusters: [
      { cluster: 'canary', state: 'failed' },
      { cluster: 'prod', state: 'behind', message: expect.stringContaining('the rollout stopped before this cluster') },
    ],
  });

  for (const project of ['a', 'moved']) await tamper(prod, `${project}-${mode.id}`);
  await mode.tick();
  await sizes(prod).toEqual({ a: 'small', moved: 'stored' });

  await mode.cli('project', 'add', 'new');
  await sizes(canary).toEqual({ a: 'large', moved: 'large', new: 'large' });
  await sizes(prod).toEqual({ a: 'small', moved: 'stored', new: 'small' });

  expect((await mode.cli('rollback')).status).toBe(0);
  for (const cluster of [canary, prod]) await tamper(cluster, `a-${mode.id}`);
  await mode.tick();
  for (const cluster of [canary, prod]) await sizes(cluster).toEqual({ a: 'small', moved: 'stored', new: 'small' });
}
