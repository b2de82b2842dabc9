import { dirname, join } from 'node:path/posix';
import pLimit from 'p-limit';
import { Pool } from 'undici';
import { rankOf } from '../../lib/engine/object/kinds.ts';
import { storedAccess } from '../../lib/kube/access.ts';
import { apiPathOf } from '../../lib/kube/discovery.ts';
import { parseKubeconfig } from '../../lib/kube/kubeconfig.ts';
import { linesOf } from '../../lib/kube/long-replies.ts';
import type { Manifest, TypeRef } from '../../lib/kube/manifest.ts';

const IN_FLIGHT = 32;
const PATIENCE_SECONDS = 60;
const METADATA_LIST = 'application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList';

/** The least that any client must ask of the API server: no state, no marks, no retries, and replies unparsed. */
export class BareClient implements AsyncDisposable {
  readonly #pool: Pool;
  readonly #headers: Record<string, string | string[]>;

  static async connect(kubeconfig: string): Promise<BareClient> {
    const { server, tls, headers } = await storedAccess(
      parseKubeconfig(kubeconfig, 'kubeconfig'),
      'kubeconfig',
      30_000,
    );
    return new BareClient(new Pool(server.origin, { connect: tls, allowH2: false, keepAliveTimeout: 60_000 }), headers);
  }

  private constructor(pool: Pool, headers: Record<string, string | string[]>) {
    this.#pool = pool;
    this.#headers = headers;
  }

  /** A POST costs the server less than an apply. */
  createAll(manifests: Manifest[]): Promise<void> {
    return namespacesFirst(manifests, (each) => this.#write('POST', dirname(pathOf(each)), 'json', each));
  }

  applyAll(manifests: Manifest[]): Promise<void> {
    return namespacesFirst(manifests, (each) =>
      this.#write('PATCH', pathOf(each), 'apply-patch+yaml', each, '&force=true'),
    );
  }

  async patchAll(manifests: Manifest[], patch: object, subresource = ''): Promise<void> {
    await pLimit(IN_FLIGHT).map(manifests, (each) =>
      this.#write('PATCH', join(pathOf(each), subresource), 'merge-patch+json', patch),
    );
  }

  /** One list for each of their kinds. Returns how many bytes came. */
  async listMetadata(types: TypeRef[], headers = {}): Promise<number> {
    const paths = new Set(types.map(({ apiVersion, kind }) => `${apiPathOf(apiVersion)}/${pluralOf(kind)}`));
    const lists = [...paths].map((path) => this.#send('GET', path, { accept: METADATA_LIST, ...headers }));
    return (await Promise.all(lists)).reduce((sum, bytes) => sum + bytes);
  }

  /** Starts to watch an object. `seen` gives the time, by `performance.now()`, of the first event of this type that has the `text`. */
  async expect(manifest: Manifest, type: 'ADDED' | 'MODIFIED', text = ''): Promise<{ seen: Promise<number> }> {
    const query = `watch=true&resourceVersion=0&timeoutSeconds=${PATIENCE_SECONDS}`;
    const path = `${dirname(pathOf(manifest))}?${query}&fieldSelector=metadata.name=${manifest.metadata.name}`;
    const { body } = await this.#pool.request({ method: 'GET', path, headers: this.#headers });
    async function wait(): Promise<number> {
      for await (const line of linesOf(body.on('error', () => {})))
        if (line.startsWith(`{"type":"${type}"`) && line.includes(text)) return performance.now();
      throw new Error(`${pathOf(manifest)} was not ${type.toLowerCase()} in ${PATIENCE_SECONDS} s`);
    }
    const seen = wait().finally(() => body.destroy());
    // The caller may fail before it asks.
    seen.catch(() => {});
    return { seen };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#pool.destroy();
  }

  #write(method: string, path: string, format: string, body: object, query = ''): Promise<number> {
    const address = `${path}?fieldManager=bench&fieldValidation=Ignore${query}`;
    return this.#send(method, address, { 'content-type': `application/${format}` }, JSON.stringify(body));
  }

  async #send(method: string, path: string, headers = {}, body?: string): Promise<number> {
    const reply = await this.#pool.request({ method, path, body, headers: { ...this.#headers, ...headers } });
    if (reply.statusCode >= 300) throw new Error(`${method} ${path}: ${await reply.body.text()}`);
    let bytes = 0;
    for await (const chunk of reply.body) bytes += chunk.length;
    return bytes;
  }
}

async function namespacesFirst(manifests: Manifest[], write: (manifest: Manifest) => Promise<unknown>): Promise<void> {
  const { first = [], rest = [] } = Object.groupBy(manifests, (each) => (rankOf(each) === 0 ? 'first' : 'rest'));
  for (const stage of [first, rest]) await pLimit(IN_FLIGHT).map(stage, write);
}

function pathOf({ apiVersion, kind, metadata: { namespace, name } }: Manifest): string {
  return `${apiPathOf(apiVersion)}${namespace ? `/namespaces/${namespace}` : ''}/${pluralOf(kind)}/${name}`;
}

function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
}
