import { hostname } from 'node:os';
import { join } from 'node:path';
import { Secrets } from '../aws/secrets.ts';
import { chaosFrom } from '../base/chaos.ts';
import { StateFolder } from '../state/sqlite/folder.ts';
import { sqliteTable } from '../state/sqlite/table.ts';
import { loadWorkspace, type Workspace } from '../workspace/load.ts';
import type { Services, Workspaces } from './services.ts';

export const STATE_FOLDER = '.kubestamp';

/** Embedded state. A reader does not create it, and finds it empty if it is not there. */
export function embeddedServices(
  directory: string,
  workspaces: Workspaces,
  readOnly: boolean,
  folder = join(directory, STATE_FOLDER),
): Services & AsyncDisposable {
  const chaos = chaosFrom(process.env.CHAOS_RATIO);
  const state = new StateFolder(folder, readOnly);
  return {
    table: sqliteTable(state, chaos),
    secrets: new Secrets(),
    workspaces,
    chaos,
    host: hostname(),
    digestKey: async () => state.key(),
    [Symbol.asyncDispose]: async () => state[Symbol.dispose](),
  };
}

/** The workspace in a folder, for every cluster. It is read now, so that an invalid one stops a command at once. */
export async function folderWorkspaces(directory: string): Promise<Workspaces> {
  let workspace = await loadWorkspace(directory);
  async function newest(fresh = false): Promise<Workspace> {
    const read = fresh ? await loadWorkspace(directory) : workspace;
    if (read.digest !== workspace.digest) workspace = read;
    return workspace;
  }
  return { newest, on: (_, fresh) => newest(fresh) };
}
