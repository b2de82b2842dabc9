import { historyOf } from '../../fleet/history/projects.ts';
import type { HistoryEntry } from '../../state/history.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openDespiteTypos } from '../open-fleet.ts';
import { historyAsText } from '../output/history.ts';
import { caution, print, printJson } from '../output/print.ts';
import { checkScope } from '../scope.ts';

const ENTRIES_PRINTED = 50;

export async function history(call: Call & { project?: string; since?: number; limit?: number }): Promise<ExitStatus> {
  const { project, json, limit = json ? Number.POSITIVE_INFINITY : ENTRIES_PRINTED } = call;
  const opened = await openDespiteTypos(call, { readOnly: true });
  await using fleet = opened.fleet;
  const found = await historyOf(fleet, { project, since: call.since && Date.now() - call.since, limit: limit + 1 });
  // A project that is gone is still worth asking about.
  const isOwn = (entry: HistoryEntry): boolean => entry.project === project;
  if (project !== undefined && !found.some(isOwn) && !(await historyOf(fleet, { project })).some(isOwn))
    await checkScope(fleet, await fleet.services.workspaces.newest(), { project });
  const entries = found.slice(0, limit);
  caution(opened.problems);
  if (json) printJson(entries);
  else if (entries.length === 0) print('Nothing is on record for that time.');
  else
    print(
      historyAsText(entries).join('\n'),
      ...(found.length > limit ? ['... and earlier ones; --limit shows more'] : []),
    );
  return EXIT.done;
}
