import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import type { LocalCluster } from '../../scripts/local/cluster.ts';
import { selfSigned } from '../../scripts/local/credentials.ts';
import { LOOPBACK, listenOnLoopback } from '../../scripts/local/server.ts';
import { configMap, object } from './objects.ts';
import type { Loose } from './scenario.ts';
import { writeWorkspace } from './workspace.ts';

const GROUP = 'admissionregistration.k8s.io';
const PROBE = 'webhook-probe';

let keys: ReturnType<typeof selfSigned> | undefined;
let count = 0;

/**
 * A real mutating webhook for these namespaces, until the test ends or the result is called. `answer` gets the request,
 * and returns the rest of the response, with `patch` as a list.
 */
export async function webhook(
  cluster: LocalCluster,
  namespaces: string[],
  answer: (request: Loose) => Loose | undefined | Promise<Loose | undefined>,
): Promise<() => Promise<void>> {
  keys ??= selfSigned(join(writeWorkspace({}), 'hook'), '/CN=hook', `IP:${LOOPBACK}`);
  const { cert, key } = await keys;
  const name = `hook${++count}`;
  const server = createServer({ cert, key }, async (incoming, outgoing) => {
    const { request } = (await json(incoming)) as Loose;
    const own = request.name === PROBE ? { allowed: request.object.data.to !== name } : undefined;
    const { patch, ...rest }: Loose =
      own ?? (namespaces.includes(request.namespace) ? await answer(request) : {}) ?? {};
    const patched = patch && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
    const response = { uid: request.uid, allowed: true, ...rest, ...patched };
    outgoing.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response }));
  });
  const hook = {
    name: `${name}.example.com`,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    clientConfig: { url: `https://${LOOPBACK}:${await listenOnLoopback(server)}/`, caBundle: btoa(cert) },
    namespaceSelector: {
      matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: ['default', ...namespaces] }],
    },
    rules: [
      {
        apiGroups: ['*'],
        apiVersions: ['*'],
        operations: ['CREATE', 'UPDATE', 'DELETE'],
        resources: ['*'],
        scope: 'Namespaced',
      },
    ],
  };
  const path = `/apis/${GROUP}/v1/mutatingwebhookconfigurations`;
  // The server takes up a change in its own time.
  const probe = async () =>
    (await cluster.api('POST', '/api/v1/namespaces/default/configmaps?dryRun=All', configMap(PROBE, { to: name })))
      .status;
  await cluster.api('POST', path, object(`${GROUP}/v1`, 'MutatingWebhookConfiguration', name, { webhooks: [hook] }));
  await expect.poll(probe).toBe(400);
  const remove = async () => {
    await cluster.api('DELETE', `${path}/${name}`);
    while ((await probe()) !== 201);
    server.close().closeAllConnections();
  };
  onTestFinished(remove);
  return remove;
}
