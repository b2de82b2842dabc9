import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { Secrets } from '../aws/secrets.ts';
import { chaosFrom } from '../base/chaos.ts';
import { EMBEDDED_TABLE, EmbeddedDatabase } from '../state/embedded.ts';
import { Table } from '../state/table.ts';
import { loadWorkspace, type Workspace } from '../workspace/load.ts';
import type { Services, Workspaces } from './services.ts';

export const STATE_FOLDER = '.kubestamp';

/** Embedded state in the workspace's folder. A reader does not create it, and finds it empty if it is not there. */
export function embeddedServices(
  directory: string,
  workspaces: Workspaces,
  readOnly: boolean,
): Services & AsyncDisposable {
  const chaos = chaosFrom(process.env.CHAOS_RATIO);
  const folder = join(directory, STATE_FOLDER);
  const database = new EmbeddedDatabase(readOnly && !existsSync(folder) ? undefined : folder);
  return {
    table: new Table(database.lend, EMBEDDED_TABLE, chaos),
    secrets: new Secrets(),
    workspaces,
    chaos,
    host: hostname(),
    digestKey: () => database.digestKey(),
    [Symbol.asyncDispose]: () => database.close(),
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
