import { randomUUID } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { Fleet } from '../../fleet/fleet.ts';
import { passRequests } from '../../fleet/requests.ts';
import { checkPublishable, publish as publishRevision, rollBack } from '../../fleet/rollout/rollout.ts';
import { checkSecretNames } from '../../stack/secret-prefix.ts';
import type { Stack } from '../../stack/services.ts';
import { WorkQueues } from '../../stack/work-queues.ts';
import type { Release } from '../../state/release.ts';
import { loadWorkspace } from '../../workspace/load.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openStack } from '../open-fleet.ts';
import { plural, print, printJson, warn } from '../output/print.ts';

export async function publish(call: Call): Promise<ExitStatus> {
  const workspace = await loadWorkspace(call.directory);
  checkPublishable(workspace);
  await using fleet = new Fleet(await openStack(call));
  const { stack } = fleet.services;
  checkSecretNames(workspace.config, stack);
  return await startPasses(call, stack, 'Published', await publishRevision(fleet, workspace));
}

export async function rollback(call: Call, revision?: string): Promise<ExitStatus> {
  await using fleet = new Fleet(await openStack(call));
  return await startPasses(call, fleet.services.stack, 'Rolled back to', await rollBack(fleet, revision));
}

async function startPasses(
  { json }: Call,
  stack: Stack,
  verb: string,
  { release, due }: { release: Release; due: string[] },
): Promise<ExitStatus> {
  const errors = await new WorkQueues(stack).requestPasses(passRequests(release, due), randomUUID()).then(
    () => [],
    (error) => [{ message: `cannot start the passes, so the next tick will: ${messageOf(error)}` }],
  );
  const { revision } = release.current;
  const waiting = Object.keys(release.behind);
  const later = waiting.length > 0 ? `, ${waiting.length} in later waves` : '';
  if (json) printJson({ revision, clusters: due, waiting, errors });
  else print(`${verb} revision ${revision.slice(0, 12)}: ${plural(due.length, 'cluster')} now${later}.`);
  for (const { message } of errors) warn(message);
  return errors.length > 0 ? EXIT.failed : EXIT.done;
}
