import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { relative, sep } from 'node:path';
import { InputError } from '../../base/errors.ts';
import { contextIn, entriesFor } from '../../kube/kubeconfig.ts';
import { mergeKubeconfigs, readUsualKubeconfigs } from '../../kube/kubeconfig-files.ts';

export interface PinnedContext {
  file: string | string[];
  context: string;
}

/** The context that kubectl would use, and the files that it takes. Throws, with the reason, if there is none. */
export async function currentContext(): Promise<PinnedContext> {
  const texts = readUsualKubeconfigs();
  const kubeconfig = await mergeKubeconfigs(texts);
  const context = kubeconfig.currentContext;
  if (!context) throw new InputError(`there is no current context in ${kubeconfig.place}`);
  contextIn(kubeconfig);
  const needed = Object.values(entriesFor(kubeconfig)).map((entry) => entry?.place);
  const files = texts.filter(({ place }) => needed.includes(place)).map(({ place }) => fromHome(place));
  return { file: files.length > 1 ? files : String(files[0]), context };
}

/** So that the workspace also works for a colleague. */
function fromHome(path: string): string {
  const homes = [homedir()].filter(existsSync).flatMap((home) => [home, realpathSync(home)]);
  const inside = homes.map((home) => relative(home, path)).find((rest) => !rest.startsWith(`..${sep}`));
  return inside === undefined ? path : `~/${inside}`;
}
