import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Step } from '../../lib/engine/source.ts';
import { summaryOf } from '../../lib/sources/sveltos/summary.ts';
import { isWrite } from '../../scripts/local/audit.ts';
import { ALL_FLAGS, installDefinition, SveltosScenario } from '../sources/sveltos/scenario.ts';
import { requestsDuring, useCluster } from '../support/scenario.ts';

const cluster = useCluster({ audit: true });

test.each([
  ['v1alpha1', false],
  ['v1beta1', true],
])("summaries are written and collected with Sveltos' own CRD in %s", async (version, hasPatches) => {
  const inputs = process.env.KUBESTAMP_REAL_INPUTS ?? expect.unreachable('set KUBESTAMP_REAL_INPUTS');
  const definition = readFileSync(join(inputs, 'crds', `resourcesummaries-${version}.yaml`), 'utf8');
  await installDefinition(cluster, definition, version);
  const scenario = Object.assign(await SveltosScenario.on(cluster), { version });
  expect(await scenario.sync()).toMatchObject({ created: 4, errors: [] });
  const [summary] = await scenario.summaries();
  expect(summary?.spec.resources).toHaveLength(3);
  expect('patches' in (summary?.spec ?? {})).toBe(hasPatches);

  // As the agent does it.
  const finalizers = ['resourcesummaryfinalizer.projectsveltos.io'];
  const path = `${scenario.collection}/${summary?.metadata.name}`;
  await scenario.edit(path, { metadata: { finalizers } }, 'agent');
  const resourceHashes = [{ ...summary?.spec.resources[0], hash: 'opaque' }];
  await scenario.edit('configmaps/settings', { data: { a: 'changed' } });
  await scenario.raise(summary, { ...ALL_FLAGS, resourceHashes });
  expect(await scenario.sync()).toMatchObject({ repaired: 1, updated: 0, errors: [] });
  expect((await scenario.summaries())[0]?.status).toEqual({
    resourcesChanged: false,
    helmResourcesChanged: false,
    kustomizeResourcesChanged: false,
    resourceHashes,
  });
  expect((await requestsDuring(cluster, () => scenario.sync())).filter(isWrite)).toEqual([]);
  // Or the next version's CRD could not take this one's place.
  await scenario.edit(path, { metadata: { finalizers: null } }, 'agent');

  const objects = [{ manifest: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'n' } }, origin: '' }];
  const steps = (['Helm', 'Kustomize'] as const).map(
    (feature): Step => ({ id: feature, profile: 'p', feature, mode: 'enforce', objects }),
  );
  const type = { apiVersion: summary?.apiVersion, kind: 'ResourceSummary' };
  const destination = { type, namespace: scenario.home, hasPatches, identity: { installation: 'other' } };
  const charted = summaryOf('profile/p', { steps }, destination, () => true);
  expect((await cluster.api('POST', `${scenario.collection}?fieldValidation=Strict`, charted)).status).toBe(201);
});
