import { isDeepStrictEqual } from 'node:util';
import type { Secrets } from '../aws/secrets.ts';
import { type Access, localAccess, storedAccess } from '../kube/access.ts';
import { contextIn, type KubeContext } from '../kube/kubeconfig.ts';
import {
  inClusterKubeconfig,
  type KubeconfigText,
  mergeKubeconfigs,
  readKubeconfig,
} from '../kube/kubeconfig-files.ts';
import { pathOnDisk } from '../workspace/references.ts';
import type { ClusterConfig } from '../workspace/schema.ts';

type Source = ClusterConfig['kubeconfig'];

/** Reads a cluster's kubeconfig whenever it is called, and logs in again only if that has changed, expired or failed. */
export function accessReader(
  kubeconfig: Source,
  secrets: Secrets,
  directory: string | undefined,
): (fresh: boolean, timeoutMs: number) => Promise<Access> {
  let last: { texts: KubeconfigText[]; access: Access } | undefined;

  return async (fresh, timeoutMs) => {
    const texts = await read(kubeconfig, secrets, directory, fresh);
    if (fresh || !last || !isDeepStrictEqual(last.texts, texts) || last.access.expires <= Date.now()) {
      const context = await contextOf(kubeconfig, texts);
      const stored = texts.find(({ folder }) => folder === undefined);
      last = {
        texts,
        access: await (stored ? storedAccess(context, stored.place, timeoutMs) : localAccess(context, timeoutMs)),
      };
    }
    return last.access;
  };
}

/** The address in a cluster's kubeconfig. Nobody logs in for it. */
export async function serverIn({ kubeconfig }: ClusterConfig, secrets: Secrets, directory?: string): Promise<string> {
  const { cluster } = await contextOf(kubeconfig, await read(kubeconfig, secrets, directory, false));
  return new URL(cluster.server).href;
}

async function contextOf(source: Source, texts: KubeconfigText[]): Promise<KubeContext> {
  return contextIn(await mergeKubeconfigs(texts), source === 'inCluster' ? undefined : source.context);
}

async function read(
  source: Source,
  secrets: Secrets,
  directory: string | undefined,
  fresh: boolean,
): Promise<KubeconfigText[]> {
  if (source !== 'inCluster' && 'secret' in source) {
    return [{ text: await secrets.read(source.secret, source.key, fresh), place: `secret ${source.secret}` }];
  }
  if (directory === undefined) throw new Error('a published revision can read only a kubeconfig with { secret: NAME }');
  if (source === 'inCluster') return [await inClusterKubeconfig()];
  return [source.file].flat().map((file) => readKubeconfig(pathOnDisk(file, directory), file));
}
