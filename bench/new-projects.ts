import type { Manifest } from '../lib/kube/manifest.ts';
import { BareClient } from './contenders/bare-client.ts';
import type { Site } from './site.ts';

export const BARE = { applies: 'the same objects by bare applies', posts: 'the same objects by bare POSTs' };

/**
 * The seconds until each of `count` new projects has its objects, after as many that warm up. `create` takes turns with
 * bare requests. All are timed by a watch on the RoleBinding, which is the object that kubestamp applies last.
 */
export async function* newProjects(
  site: Site,
  sample: Manifest[],
  count: number,
  create: (id: string) => Promise<unknown>,
): AsyncGenerator<{ ours: number; applies: number; posts: number }> {
  await using client = await BareClient.connect(site.kubeconfig);
  await using watcher = await BareClient.connect(site.kubeconfig);
  async function timed(id: string, make: (manifests: Manifest[]) => Promise<unknown>): Promise<number> {
    const manifests: Manifest[] = JSON.parse(JSON.stringify(sample).replaceAll(`"${site.projects[0]}`, `"${id}`));
    const bindings = manifests.filter(({ kind }) => kind === 'RoleBinding');
    const watches = await Promise.all(bindings.map((each) => watcher.expect(each, 'ADDED')));
    const start = performance.now();
    await make(manifests);
    return (Math.max(...(await Promise.all(watches.map(({ seen }) => seen)))) - start) / 1000;
  }
  for (let index = 0; index < 2 * count; index++) {
    const id = `new${site.workload.tenants}x${index}`;
    const ours = await timed(id, () => create(id));
    const applies = await timed(`apply-${id}`, (manifests) => client.applyAll(manifests));
    const posts = await timed(`post-${id}`, (manifests) => client.createAll(manifests));
    if (index >= count) yield { ours, applies, posts };
  }
}
