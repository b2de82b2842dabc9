import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { InputError } from '../base/errors.ts';
import { readTextFile } from '../base/text.ts';
import { type Kubeconfig, kubeconfigOf } from './kubeconfig.ts';

export interface KubeconfigText {
  text: string;
  /** Names it in errors. */
  place: string;
  /** What its paths are relative to. A stored kubeconfig has none. */
  folder?: string;
}

export function readKubeconfig(path: string, place = path): KubeconfigText {
  return { text: readTextFile(path, `the kubeconfig ${place}`, place), place, folder: dirname(resolve(path)) };
}

/** The files that kubectl would read, each with its absolute path as its place. */
export function readUsualKubeconfigs(): KubeconfigText[] {
  const named = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter).filter(Boolean);
  const paths = new Set(named.filter(existsSync).map((path) => resolve(path)));
  if (paths.size === 0) throw new InputError(`there is no kubeconfig at ${named.join(' or ')}`);
  return [...paths].map((path) => readKubeconfig(path));
}

export async function inClusterKubeconfig(): Promise<KubeconfigText> {
  const { KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT, KUBESTAMP_POD_ROOT } = process.env;
  if (!KUBERNETES_SERVICE_HOST || !KUBERNETES_SERVICE_PORT) {
    throw new InputError(
      '"kubeconfig: inCluster" works only in a Pod, where KUBERNETES_SERVICE_HOST and _PORT are set',
    );
  }
  const { inCluster } = await import('./client-node.ts');
  return { text: inCluster(KUBESTAMP_POD_ROOT), place: 'inCluster', folder: process.cwd() };
}

/** As for the files of KUBECONFIG, the first that sets something wins. */
export async function mergeKubeconfigs(texts: KubeconfigText[]): Promise<Kubeconfig> {
  const files = texts.map(({ text, place, folder }) => kubeconfigOf(text, place, folder));
  return files.length === 1 && files[0] ? files[0] : (await import('./client-node.ts')).merge(files);
}
