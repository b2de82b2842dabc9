import { stat } from 'node:fs/promises';
import { posix, resolve } from 'node:path';
import { pause } from '../../base/pause.ts';
import type { Workspace } from '../../workspace/load.ts';
import { localReferences, pathOnDisk } from '../../workspace/references.ts';

/** `references` changes with the kubeconfigs and value files. After an `error` the last good workspace stays in use. */
export type Reading = { references: string } | { error: unknown };

const FOLDER_POLL_MS = 250;
const RETRY_MS = 2000;

/** Reads the workspace now, whenever it may have changed, and at least once an interval. */
export async function* followFolder(
  read: () => Promise<Workspace>,
  intervalMs: number,
  signal: AbortSignal,
): AsyncGenerator<Reading> {
  let workspace: Workspace | undefined;
  while (!signal.aborted) {
    // Taken first, so that an edit during the reading is not missed.
    const stamp = await stampOf(workspace);
    let reading: Reading;
    try {
      workspace = await read();
      reading = { references: await stampOfPaths(referencedFiles(workspace)) };
    } catch (error) {
      reading = { error };
    }
    yield reading;
    // The mend of an invalid edit may be in a file that the last good workspace did not have.
    await untilEdited(workspace, stamp, Date.now() + ('error' in reading ? RETRY_MS : intervalMs), signal);
  }
}

/** Also waits for the files to be still, since half of a checkout can be a valid workspace that wants less. */
async function untilEdited(
  workspace: Workspace | undefined,
  read: string,
  deadline: number,
  signal: AbortSignal,
): Promise<void> {
  for (let last = read; await pause(FOLDER_POLL_MS, signal); ) {
    const stamp = await stampOf(workspace);
    if (stamp === last && (stamp !== read || Date.now() >= deadline)) return;
    last = stamp;
  }
}

/** Polling, unlike `fs.watch`, also sees a swapped symbolic link, as in a mounted ConfigMap or under git-sync. */
async function stampOf(workspace: Workspace | undefined): Promise<string> {
  if (workspace?.directory === undefined) return '';
  const { directory, files } = workspace;
  // A Set's iterator also visits what is added meanwhile. A new file shows in its folder's time.
  const paths = new Set(files.keys());
  for (const path of paths) if (posix.basename(path) !== '..') paths.add(posix.dirname(path));
  return stampOfPaths([...paths.values().map((path) => resolve(directory, path)), ...referencedFiles(workspace)]);
}

/** Kubeconfigs and values, which are no part of the revision. */
function referencedFiles({ config, directory }: Workspace): string[] {
  return localReferences(config).flatMap(({ file }) => (file && directory ? [pathOnDisk(file, directory)] : []));
}

async function stampOfPaths(paths: string[]): Promise<string> {
  const stats = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  return stats.map((each) => each && `${each.ino}:${each.size}:${each.ctimeMs}`).join();
}
