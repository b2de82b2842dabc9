import { describe, namespaceOf, type ObjectRef } from '../../kube/manifest.ts';
import type { OwnerRun } from '../desired/owners.ts';
import type { DesiredObject } from '../desired/render.ts';
import { isBinding, isGuardrail, isWorkload } from '../object/kinds.ts';

/** Which guardrails are not in place, and so from whom access and workloads are withheld. */
export class Guardrails {
  /** By namespace, and by owner and namespace. An owner's cluster-wide rights count as being in the namespace ''. */
  readonly #gaps = new Map<string, string>();

  /** Notes that an object is not as the owner wants it. */
  lacks({ owner, source, rendering }: OwnerRun, object: ObjectRef): void {
    if (!isGuardrail(object)) return;
    const namespace = namespaceOf(object);
    // One project's slip must not lock the others out of a namespace that they share.
    const isOwn = rendering?.namespaces?.some(({ name, use }) => name === namespace && use === 'exclusive');
    const reason = `withheld until ${describe(object)} is in place`;
    for (const key of [`${owner.id} `, isOwn || source.isPlatform ? `${namespace}` : `${owner.id} ${namespace}`]) {
      // The first in order is kept, so that it is the same each pass.
      if (reason <= (this.#gaps.get(key) ?? reason)) this.#gaps.set(key, reason);
    }
  }

  /** Why the object may not be written, if it may not. Ask only once all guardrails have had their turn. */
  withholds({ run, manifest }: DesiredObject): string | undefined {
    const { namespace = '' } = manifest.metadata;
    if (this.#gaps.size === 0 || !(isBinding(manifest) || (namespace && isWorkload(manifest)))) return undefined;
    return this.#gaps.get(namespace) ?? this.#gaps.get(`${run.owner.id} ${namespace}`);
  }
}
