import { expect, test } from 'vitest';
import { isWrite } from '../../../scripts/local/audit.ts';
import { webhook } from '../../support/admission.ts';
import { configMap, deployment, job, object, quota } from '../../support/objects.ts';
import { type Loose, requestsDuring, Scenario, useCluster } from '../../support/scenario.ts';

const cluster = useCluster({ audit: true });

const JOB = 'batch/v1/jobs/migrate';
const WEB = 'apps/v1/deployments/web';
const RECREATE = { annotations: { 'kubestamp.dev/recreate': 'true' } };
const IMAGE = '/spec/template/spec/containers/0/image';

/** A registry mirror that acts on creation alone. */
const mirror = (imageFor: (image: string, request: Loose) => string) => (request: Loose) => {
  const { template, containers } = request.object?.spec ?? {};
  const image = (template?.spec.containers ?? containers)?.[0].image;
  if (request.operation !== 'CREATE' || !image) return {};
  return {
    patch: [{ op: 'replace', path: template ? IMAGE : '/spec/containers/0/image', value: imageFor(image, request) }],
  };
};

async function expectAtRest(s: Scenario) {
  await s.loseState();
  expect(await s.plan()).toMatchObject({ changes: [], errors: [] });
  const requests = await requestsDuring(cluster, async () => expect((await s.sync()).errors).toEqual([]));
  expect(requests.filter(isWrite)).toEqual([]);
}

test('what a webhook changed on creation is no drift, with state or without, and real changes still go out', async () => {
  const pod = object('v1', 'Pod', 'pod', {
    metadata: RECREATE,
    spec: { automountServiceAccountToken: false, containers: [{ name: 'main', image: 'pod:1' }] },
  });
  const s = new Scenario(cluster, {
    job: job('migrate:1', RECREATE),
    web: deployment(),
    pod,
    account: object('v1', 'ServiceAccount', 'default'),
  });
  await webhook(
    cluster,
    [s.namespace()],
    mirror((image) => `mirror/${image}`),
  );
  await s.sync();
  const facts = async () => {
    const [migrate, web, live] = await Promise.all([JOB, WEB, 'pods/pod'].map((path) => s.get(path)));
    return { job: migrate?.metadata.uid, web: web?.metadata.generation, pod: live?.spec.containers[0].image };
  };
  await s.edit(JOB, { metadata: { annotations: { note: 'harmless' } } });
  await s.edit(WEB, { metadata: { labels: { note: 'harmless' } } });
  const before = await facts();
  expect(before).toMatchObject({ web: 1, pod: 'mirror/pod:1' });
  expect(await s.sync()).toMatchObject({ updated: 0, repaired: 0, errors: [] });
  await expectAtRest(s);

  s.template('job', job('migrate:1', { ...RECREATE, labels: { only: 'metadata' } }));
  await s.edit(WEB, { spec: { replicas: 7 } });
  expect(await s.sync()).toMatchObject({ updated: 1, repaired: 1, errors: [] });
  expect(await facts()).toMatchObject({ job: before.job });
  expect((await s.get(WEB))?.spec).toMatchObject({
    replicas: 1,
    template: { spec: { containers: [{ image: 'mirror/web:1' }] } },
  });

  await s.loseState();
  s.template('job', job('migrate:2', RECREATE));
  expect(await s.sync()).toMatchObject({ updated: 1, errors: [] });
  expect((await s.get(JOB))?.spec.template.spec.containers[0].image).toBe('mirror/migrate:2');
});

test('a Job is not run again when the webhook answers otherwise each time, or has gone', async () => {
  const s = new Scenario(cluster, { job: job('migrate:1', RECREATE) });
  const remove = await webhook(
    cluster,
    [s.namespace()],
    mirror((image, { uid }) => `${uid}/${image}`),
  );
  await s.sync();
  await expectAtRest(s);
  await remove();
  await s.edit(JOB, { metadata: { annotations: { note: 'harmless' } } });
  expect(await s.sync()).toMatchObject({ updated: 0, repaired: 0, errors: [] });
  await expectAtRest(s);
});

test('a Job without the hash of its spec is judged by what the server would make of a new one', async () => {
  const s = new Scenario(cluster, { job: job('migrate:1', RECREATE) });
  await webhook(
    cluster,
    [s.namespace()],
    mirror((image) => `mirror/${image}`),
  );
  await s.sync();
  await s.edit(JOB, { metadata: { annotations: { 'kubestamp.dev/spec-hash': null } } });
  await expectAtRest(s);
});

test('what a webhook adds on every write is no drift either, even if the webhook came later', async () => {
  const s = new Scenario(cluster, { app: configMap('app'), quota: quota({ pods: '1' }), web: deployment() });
  await s.sync();
  const patches: Loose = {
    ConfigMap: ({ uid }: Loose) => ({ op: 'add', path: '/metadata/annotations/admitted', value: uid }),
    ResourceQuota: () => ({ op: 'add', path: '/spec/hard/services', value: '0' }),
    Deployment: () => ({
      op: 'add',
      path: '/spec/template/spec/containers/-',
      value: { name: 'sidecar', image: 'proxy' },
    }),
  };
  await webhook(cluster, [s.namespace()], (request) => ({ patch: [patches[request.kind.kind](request)] }));
  await s.edit('resourcequotas/quota', {});
  await expectAtRest(s);
});
