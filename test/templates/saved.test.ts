import { expect, test } from 'vitest';
import { compileManifests } from '../../lib/templates/manifests.ts';
import { withoutClusterAnnotations } from '../../lib/templates/saved.ts';

const clean = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, data: { a: 'YQ==' } };
const annotations = {
  'kubectl.kubernetes.io/last-applied-configuration': '{"stringData":{"a":"{{ unset }}"}}',
  'deployment.kubernetes.io/revision': '3',
};
const compiled = (object: object) => compileManifests(JSON.stringify(object), 'a.json')[0]?.constant;

test('an object saved from a cluster compiles as a clean one', () => {
  const server = { uid: 'u', resourceVersion: '1', generation: 2, creationTimestamp: '2024-01-01T00:00:00Z' };
  const metadata = { name: 's', annotations, ...server, managedFields: [{}], ownerReferences: [{ uid: 'o' }] };
  expect(compiled({ ...clean, metadata, status: { phase: 'Active' } })).toEqual(clean);
});

test('one without a uid loses only those annotations, as does the output of a program', () => {
  const metadata = { name: 's', annotations: { mine: 'x' }, ownerReferences: [{ uid: 'o' }] };
  const object = { ...clean, metadata: { ...metadata, annotations: { ...annotations, mine: 'x' } } };
  expect(compiled(object)).toEqual({ ...clean, metadata });
  expect(withoutClusterAnnotations(object)).toEqual({ ...clean, metadata });
});
