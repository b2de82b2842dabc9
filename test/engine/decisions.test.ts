import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fromPointer, type Json, valueAt } from '../../lib/base/json.ts';
import { changesBetween, withLiveValues } from '../../lib/engine/object/content.ts';
import { type Mark, markOf, withMark } from '../../lib/engine/object/marks.ts';
import { compileReadiness, isReady } from '../../lib/engine/object/readiness.ts';
import { type Candidate, isMassDelete, type Standing, verdictOn } from '../../lib/engine/prune/rules.ts';
import type { LiveObject, Manifest } from '../../lib/kube/manifest.ts';
import { Redactor } from '../../lib/kube/redactor.ts';
import { configMap, deployment, object } from '../support/objects.ts';
import type { Loose } from '../support/scenario.ts';

const SEEDED = { seed: 7, numRuns: 500 };

describe('pruning', () => {
  const standing: fc.Arbitrary<Standing> = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({
        is: fc.constant('done'),
        leaves: fc.constantFrom(false, false, true),
        isUnfinished: fc.constantFrom(false, false, true),
        request: fc.option(fc.record({ namespaces: fc.boolean(), covers: fc.boolean() }), { nil: undefined, freq: 2 }),
      }),
    },
    fc.record({ is: fc.constantFrom('unsure', 'kept'), owner: fc.constant('tenant/x/y') }),
  );
  const candidate: fc.Arbitrary<Candidate> = fc.record({
    object: fc
      .constantFrom('ConfigMap', 'Namespace', 'PersistentVolumeClaim', 'PersistentVolume')
      .map((kind) => object('v1', kind, 'x') as Manifest),
    provenance: fc.constantFrom('created', 'adopted'),
    isLastGuardrail: fc.constantFrom(false, false, true),
    profile: fc.constant('templates'),
    keep: fc.constantFrom(undefined, undefined, 'template', 'someone'),
    claimants: fc.array(standing, { maxLength: 3 }),
  });

  test('deletes exactly what we created, nobody keeps, and everybody has let go of', async () => {
    await fc.assert(
      fc.property(candidate, (each) => {
        const isLetGo =
          each.claimants.length > 0 &&
          each.claimants.every((party) => party.is === 'done' && !party.leaves && !party.isUnfinished);
        const isAskedFor =
          each.object.kind === 'Namespace' &&
          each.claimants.every((party) => party.is === 'done' && party.request?.namespaces);
        const isCovered = each.claimants.some((party) => party.is === 'done' && (party.request?.covers ?? true));
        const mayGo =
          each.provenance === 'created' &&
          isCovered &&
          !each.isLastGuardrail &&
          !each.keep &&
          isLetGo &&
          (each.object.kind === 'ConfigMap' || isAskedFor);
        expect(verdictOn(each).action === 'delete').toBe(mayGo);
      }),
      { ...SEEDED, numRuns: 3000 },
    );
  });

  test.each([
    [10, 10, false],
    [11, 21, true],
    [11, 22, false],
  ])('%i deletions of %i prunable objects are a mass delete: %s', (deletions, prunable, expected) => {
    expect(isMassDelete(deletions, prunable, false)).toBe(expected);
  });
});

describe('a mark', () => {
  const word = fc.stringMatching(/^[a-z][a-z0-9./-]{0,20}$/);
  const mark: fc.Arbitrary<Mark> = fc.record(
    {
      format: fc.constant(1),
      installation: word,
      stack: fc.option(word, { nil: undefined }),
      provenance: fc.constantFrom('created', 'adopted'),
      cluster: word,
      owner: word,
      profile: word,
      sensitive: fc.boolean(),
      exclusive: fc.boolean(),
      flyte: fc.boolean(),
      isCopy: fc.boolean(),
      provisional: fc.boolean(),
      specHash: fc.option(fc.stringMatching(/^[0-9a-f]{16}$/), { nil: undefined }),
    },
    { noNullPrototype: true },
  );

  test('reads back from its own object, and from no other', async () => {
    await fc.assert(
      fc.property(mark, (written) => {
        const marked = withMark(configMap('app', {}, { namespace: 'one' }) as Manifest, written) as LiveObject;
        expect(markOf(marked)).toEqual(written);
        expect(markOf({ ...marked, kind: 'Secret' })).toBeUndefined();
        expect(markOf({ ...marked, metadata: { ...marked.metadata, name: 'copy' } })).toBeUndefined();
        expect(markOf({ ...marked, metadata: { ...marked.metadata, namespace: 'two' } })).toBeUndefined();
      }),
      SEEDED,
    );
  });

  test('of format 1 is spelled so, for good', () => {
    const annotations = {
      'kubestamp.dev/mark':
        'v=1 created-by=default cluster=east owner=tenant/a/dev profile=templates seal=1bdfd9de8227d55a',
    };
    const live = object('v1', 'ResourceQuota', 'q', { metadata: { namespace: 'a-dev', annotations } }) as LiveObject;
    expect(markOf(live)).toMatchObject({ installation: 'default', provenance: 'created', owner: 'tenant/a/dev' });
  });
});

test('each change between two values points at what it says', async () => {
  const json = fc.jsonValue({ maxDepth: 3 }) as fc.Arbitrary<Json>;
  await fc.assert(
    fc.property(json, json, (before, after) => {
      expect(changesBetween(before, before)).toEqual([]);
      for (const change of changesBetween(before, after)) {
        expect([valueAt(before, ...fromPointer(change.path)), valueAt(after, ...fromPointer(change.path))]).toEqual([
          change.before,
          change.after,
        ]);
      }
    }),
    SEEDED,
  );
});

test('an ignored path in a list follows its item by name', () => {
  const live = deployment('unused', {
    containers: [
      { name: 'sidecar', image: 'proxy' },
      { name: 'web', image: 'live' },
    ],
  });
  const sent = withLiveValues(deployment('wanted') as Manifest, live as Manifest, [
    '/spec/template/spec/containers/0/image',
  ]) as Loose;
  expect(sent.spec.template.spec.containers).toEqual([{ name: 'web', image: 'live' }]);
});

describe('readiness', () => {
  const live = (apiVersion: string, kind: string, spec: Loose, status?: Loose) =>
    object(apiVersion, kind, 'x', { metadata: { generation: 2 }, spec, status }) as LiveObject;
  const rolledOut = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 };
  const condition = (type: string, status: string) => ({ conditions: [{ type, status }] });

  test.each([
    ['a new Deployment', live('apps/v1', 'Deployment', { replicas: 2 }, {}), false],
    ['a Deployment that has rolled out', live('apps/v1', 'Deployment', { replicas: 2 }, rolledOut), true],
    [
      'one whose status is of an older generation',
      live('apps/v1', 'Deployment', { replicas: 2 }, { ...rolledOut, observedGeneration: 1 }),
      false,
    ],
    [
      'one with an old replica left',
      live('apps/v1', 'Deployment', { replicas: 2 }, { ...rolledOut, replicas: 3 }),
      false,
    ],
    [
      'a StatefulSet updated up to its partition',
      live(
        'apps/v1',
        'StatefulSet',
        { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } },
        { ...rolledOut, updatedReplicas: 1 },
      ),
      true,
    ],
    [
      'a DaemonSet with a node to go',
      live(
        'apps/v1',
        'DaemonSet',
        {},
        { observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 },
      ),
      false,
    ],
    ['a running Job', live('batch/v1', 'Job', {}, { active: 1 }), false],
    ['a complete Job', live('batch/v1', 'Job', {}, condition('Complete', 'True')), true],
    ['a load balancer with no address', live('v1', 'Service', { type: 'LoadBalancer' }, { loadBalancer: {} }), false],
    ['a resource that is not Ready', live('example.com/v1', 'Widget', {}, condition('Ready', 'Unknown')), false],
    [
      'one that was Ready before its last change',
      live('example.com/v1', 'Widget', {}, { conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] }),
      false,
    ],
    ['a resource with no conditions', live('example.com/v1', 'Widget', {}), true],
  ])('%s', (_, object, expected) => {
    expect(isReady(object)).toBe(expected);
  });

  test('CEL does arithmetic on integers, and takes a missing field for "not yet"', async () => {
    const check = await compileReadiness('self.status.count + 1 == 3', 'here');
    expect([check(live('v1', 'X', {}, { count: 2 })), check(live('v1', 'X', {}))]).toEqual([true, false]);
    await expect(compileReadiness('1 +', 'templates/x.yaml:1')).rejects.toThrow(/^templates\/x.yaml:1: .*CEL/);
  });
});

test('a secret is masked as it is, quoted and in base64', async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^[A-Z][A-Z"\\<\n$.]{5,20}[A-Z]$/), (secret) => {
      const redactor = new Redactor();
      redactor.add(secret);
      expect(redactor.mask(`a ${secret} b ${JSON.stringify(secret)} c ${btoa(secret)} d`)).toBe(
        'a *** b "***" c *** d',
      );
    }),
    SEEDED,
  );
});
