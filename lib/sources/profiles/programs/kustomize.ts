import type { RenderedObject } from '../../../engine/source.ts';
import type { Kustomization } from '../../../workspace/content.ts';
import { readDocuments } from '../../../yaml/read.ts';
import { objectsIn } from './output.ts';
import type { Recipe } from './request.ts';
import { runTool } from './tools.ts';

/** Nothing of a tenant or a cluster goes into it. */
export function kustomizeRecipe(content: Kustomization, signal: AbortSignal | undefined): Recipe {
  const { folder, digest, remotes } = content;
  async function run(): Promise<RenderedObject[]> {
    const [remote] = remotes;
    if (remote) {
      throw new Error(
        `${remote.file}: ${remote.address} is remote, and is not fetched; copy it in with "kustomize localize"`,
      );
    }
    const text = await runTool(content, { command: ['kustomize', 'build', `./${folder}`], signal });
    return objectsIn(readDocuments(text, `the output of ${folder}`), folder);
  }
  return { inputs: ['kustomize', folder, digest], secrets: [], run, mayVary: () => false };
}
