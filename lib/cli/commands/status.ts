import { writeFile } from 'node:fs/promises';
import { InputError, messageOf } from '../../base/errors.ts';
import type { Scope } from '../../fleet/scope.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { checkScope, openFleet } from '../open-fleet.ts';
import { print, printJson } from '../output/print.ts';
import { statusAsText } from '../output/status.ts';
import type { FleetStatus } from '../status/model.ts';
import { StatusReader } from '../status/read.ts';

export async function status(call: Call & Scope & { html?: string }): Promise<ExitStatus> {
  const found = await readStatus(call);
  if (call.html !== undefined) await writePage(call.html, found);
  if (call.json) printJson(found);
  else print(call.html === undefined ? statusAsText(found).join('\n') : `Wrote ${call.html}.`);
  return EXIT.done;
}

async function readStatus(call: Call & Scope): Promise<FleetStatus> {
  await using fleet = await openFleet(call, { readOnly: true });
  await checkScope(fleet, await fleet.services.workspaces.newest(), { cluster: call.cluster });
  const found = await new StatusReader(fleet, call).read();
  // A project or domain that has left the workspace is still worth asking about while it has objects.
  if (found.owners.length === 0) await checkScope(fleet, await fleet.services.workspaces.newest(), call);
  return found;
}

async function writePage(file: string, found: FleetStatus): Promise<void> {
  const { pageOf } = await import('../status/page.ts');
  await writeFile(file, pageOf(found)).catch((cause) => {
    throw new InputError(`cannot write the page to "${file}": ${messageOf(cause)}`, { cause });
  });
}
