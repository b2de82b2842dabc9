import { InputError } from '../../base/errors.ts';
import { type Release, ReleaseStore, revisionOn } from '../../state/release.ts';
import type { Table } from '../../state/table.ts';
import type { Revisions, Workspaces } from '../services.ts';

export class NothingPublishedError extends InputError {
  override name = 'NothingPublishedError';
  override message = 'nothing is published yet; run "kubestamp publish --stage NAME"';
}

/** The workspaces of a deployed stack. Each call reads the release, so every answer is fresh. */
export function publishedWorkspaces(table: Table, revisions: Revisions): Workspaces {
  const releases = new ReleaseStore(table);
  async function release(): Promise<Release> {
    const found = await releases.get();
    if (!found) throw new NothingPublishedError();
    return found;
  }
  return {
    newest: async () => revisions.get((await release()).current.revision),
    async on(cluster) {
      const revision = revisionOn(await release(), cluster);
      return revision ? revisions.get(revision) : undefined;
    },
  };
}
