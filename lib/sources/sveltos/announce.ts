import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.ts';
import type { Change } from '../../engine/result.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describe, groupKindOf } from '../../kube/manifest.ts';
import { type Destination, metadataOf } from './summary.ts';

const CREATED_AT = 'kubestamp.dev/objects-created-at';
/** Under the installation's own, the next pass would take the annotation away. */
const FIELD_MANAGER = 'kubestamp_sveltos';

/**
 * The agent watches only what exists when it reads a summary, and reads one whenever it changes. So a summary that
 * the pass has not written is touched if its owner has new objects. Returns what could not be touched.
 */
export async function announce(client: KubeClient, destination: Destination, changes: Change[]): Promise<string[]> {
  const { type } = destination;
  const ownersOf = (some: Change[]): Set<string> => new Set(some.map(({ owner }) => owner));
  const written = changes.filter(
    ({ action, object }) => action !== 'drifted' && groupKindOf(object) === groupKindOf(type),
  );
  const grown = ownersOf(changes.filter(({ action }) => action === 'created')).difference(ownersOf(written));
  const patch = { metadata: { annotations: { [CREATED_AT]: new Date().toISOString() } } };
  const problems = await pLimit(client.concurrency).map(grown, async (owner) => {
    const summary = { ...type, metadata: metadataOf(owner, destination) };
    try {
      await client.patch(await client.discovery.require(type), summary, patch, { fieldManager: FIELD_MANAGER });
      return [];
    } catch (error) {
      // The owner has no summary, or none yet.
      return hasStatus(error, 404) ? [] : [`cannot touch ${describe(summary)}: ${messageOf(error)}`];
    }
  });
  return problems.flat().sort();
}
