import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Secrets } from '../aws/secrets.ts';
import { messageOf } from '../base/errors.ts';
import { type Access, localAccess, storedAccess } from '../kube/access.ts';
import { parseKubeconfig } from '../kube/kubeconfig.ts';
import { pathOnDisk } from '../workspace/references.ts';
import type { ClusterConfig } from '../workspace/schema.ts';
import { textOf } from '../yaml/read.ts';

/** Reads a cluster's kubeconfig whenever it is called, and logs in again only if that has changed, expired or failed. */
export function accessReader(
  kubeconfig: ClusterConfig['kubeconfig'],
  secrets: Secrets,
  directory: string | undefined,
): (fresh: boolean) => Promise<Access> {
  let last: { text: string; access: Access } | undefined;

  return async (fresh) => {
    const { text, place, folder } = await read(kubeconfig, secrets, directory, fresh);
    if (fresh || last?.text !== text || last.access.expires <= Date.now()) {
      const context = parseKubeconfig(text, place, kubeconfig.context);
      last = {
        text,
        access: await (folder === undefined ? storedAccess(context, place) : localAccess(context, folder)),
      };
    }
    return last.access;
  };
}

/** The address in a cluster's kubeconfig. Nobody logs in for it. */
export async function serverIn({ kubeconfig }: ClusterConfig, secrets: Secrets, directory?: string): Promise<string> {
  const { text, place } = await read(kubeconfig, secrets, directory, false);
  return new URL(parseKubeconfig(text, place, kubeconfig.context).cluster.server).href;
}

async function read(
  kubeconfig: ClusterConfig['kubeconfig'],
  secrets: Secrets,
  directory: string | undefined,
  fresh: boolean,
): Promise<{ text: string; place: string; folder?: string }> {
  const place = 'secret' in kubeconfig ? `secret ${kubeconfig.secret}` : kubeconfig.file;
  if ('secret' in kubeconfig) return { text: await secrets.read(kubeconfig.secret, kubeconfig.key, fresh), place };
  if (directory === undefined) throw new Error(`a published revision cannot read ${place}; use { secret: NAME }`);
  const path = pathOnDisk(kubeconfig.file, directory);
  const bytes = await readFile(path).catch((cause) => {
    throw new Error(`cannot read the kubeconfig ${place}: ${messageOf(cause)}`, { cause });
  });
  return { text: textOf(bytes, place), place, folder: dirname(path) };
}
