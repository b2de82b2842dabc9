import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { InputError, messageOf } from '../../base/errors.ts';
import { readTextFile } from '../../base/text.ts';
import { numeral, plural } from '../../base/words.ts';
import { Fleet } from '../../fleet/fleet.ts';
import { mapClusters } from '../../fleet/sync.ts';
import { type Exported, recordsOf } from '../../fleet/transfer/export.ts';
import { type Imported, importRecords, type Outcome } from '../../fleet/transfer/import.ts';
import { takeOver } from '../../fleet/transfer/take-over.ts';
import { type ExportRecord, readExport, writeExport } from '../../state/export-file.ts';
import type { Workspace } from '../../workspace/load.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openDespiteTypos, openFleet, openStack, stateFolderOf } from '../open-fleet.ts';
import { abridged, caution, plain, print, printJson, warn } from '../output/print.ts';
import { requireClusters } from '../scope.ts';

interface StateCall extends Call {
  keyFile: string;
  table?: string;
  takeOver?: string;
  dryRun?: boolean;
}

const SHORTEST_KEY = 32;
const MOST_LISTED = 20;

const OUTCOMES: Record<Outcome, string> = {
  added: 'added',
  updated: 'updated',
  unchanged: 'unchanged',
  newer: 'newer here and kept',
  merged: 'newer here and given the passwords that they lacked',
};

export async function exportState(call: StateCall, file: string): Promise<ExitStatus> {
  if (existsSync(file) || resolve(file) === resolve(call.keyFile))
    throw new InputError(`${file} exists, or is the key file; name a new file for the export`);
  await using fleet = await openSource(call);
  const isNewKey = !existsSync(call.keyFile);
  const key = isNewKey ? randomBytes(32).toString('base64url') : keyIn(call.keyFile);
  const totals: Exported = { projects: 0, tombstones: 0, outputs: 0, withPasswords: 0, warnings: [] };
  const records = async function* (): AsyncGenerator<ExportRecord> {
    yield* recordsOf(fleet, totals);
    // A wrong folder or stage must not look like a backup.
    if (totals.projects + totals.tombstones + totals.outputs === 0) {
      const state = call.table || call.stage ? fleet.services.table.name : stateFolderOf(call);
      throw new InputError(
        `${state} has no stored project and no output of a chart or function, so there is nothing to export`,
      );
    }
    if (isNewKey) await storeKey(call.keyFile, key);
  };
  await writeExport(file, key, records()).catch((cause) => {
    if (cause.name !== 'ResourceNotFoundException') throw cause;
    throw new InputError(`cannot find ${fleet.services.table.name}; check its name and the region`, { cause });
  });

  caution(totals.warnings);
  if (call.json) printJson({ file, keyFile: call.keyFile, ...totals });
  else {
    const { projects, tombstones, outputs, withPasswords } = totals;
    const parts = [
      projects > 0 && plural(projects, 'project'),
      tombstones > 0 && plural(tombstones, 'deleted project'),
      outputs > 0 && `${plural(outputs, 'output')} of charts and functions (${numeral(withPasswords)} with passwords)`,
    ];
    print(`Wrote ${parts.filter(Boolean).join(', ')} to ${file}.`);
    if (isNewKey) print(`Its new key is in ${call.keyFile}. Keep the two apart, and out of Git.`);
  }
  // What was left out may hold passwords, so this is no whole backup.
  return totals.warnings.length > 0 ? EXIT.failed : EXIT.done;
}

export async function importState(call: StateCall, file: string): Promise<ExitStatus> {
  const { takeOver: stage, dryRun = false } = call;
  if (stage !== undefined && stage === call.stage) throw new InputError(`the objects of ${stage} are its own already`);
  const key = keyIn(call.keyFile);
  const contents = await contentsOf(readExport(file, key));
  await using fleet = await openFleet(call, { readOnly: dryRun, draft: stage !== undefined });
  // A stack can be given its state before its first publish.
  const workspace = await fleet.services.workspaces.newest().catch(() => undefined);
  const clusters = stage !== undefined && workspace ? requireClusters(workspace) : [];

  const records = await importRecords(fleet, readExport(file, key), dryRun);
  const takenOver =
    stage !== undefined && workspace
      ? await mapClusters(clusters, (cluster) => takeOver(fleet, workspace, { cluster, stage, dryRun }))
      : [];
  const warnings = warningsOn(contents, call, workspace);
  const errors = takenOver.flatMap(({ cluster, problems }) => problems.map((message) => ({ cluster, message })));
  const objects = takenOver.reduce((sum, each) => sum + each.objects, 0);

  caution(warnings);
  if (call.json) printJson({ dryRun, records, takenOver: objects, warnings, errors });
  else {
    const notable = records.filter(({ outcome }) => outcome === 'updated' || outcome === 'newer');
    print(...abridged(notable.map(lineOf), MOST_LISTED), ...summaryOf(records));
    if (stage !== undefined) print(`Objects: ${numeral(objects)} taken over from ${stage}.`);
    print(dryRun ? 'This was a dry run, and nothing has changed.' : 'The next pass goes by what is stored now.');
    for (const { cluster, message } of errors.slice(0, MOST_LISTED)) warn(`cluster ${cluster}: ${message}`);
    if (errors.length > 0) warn(`${plural(errors.length, 'error')}; mend the cause, and import again`);
  }
  return errors.length > 0 ? EXIT.failed : EXIT.done;
}

async function openSource(call: StateCall): Promise<Fleet> {
  if (call.table === undefined) return (await openDespiteTypos(call, { readOnly: true })).fleet;
  const { tableServices } = await import('../../stack/kept-table.ts');
  return new Fleet(tableServices(call.table, call.stage === undefined ? undefined : (await openStack(call)).stack));
}

function keyIn(file: string): string {
  const key = readTextFile(file, `the key file ${file}`).trim();
  if (key.length < SHORTEST_KEY)
    throw new InputError(
      `${file}: a key needs ${SHORTEST_KEY} random characters or more; an export makes one if the file is absent`,
    );
  return key;
}

function storeKey(file: string, key: string): Promise<void> {
  return writeFile(file, `${key}\n`, { flag: 'wx', mode: 0o600, flush: true }).catch((cause) => {
    throw new InputError(`cannot write the key file ${file}: ${messageOf(cause)}`, { cause });
  });
}

interface Contents {
  source?: Extract<ExportRecord, { kind: 'source' }>;
  clusters: Set<string>;
}

async function contentsOf(records: AsyncIterable<ExportRecord>): Promise<Contents> {
  const contents: Contents = { clusters: new Set() };
  for await (const record of records) {
    if (record.kind === 'source') contents.source = record;
    if (record.kind === 'output') contents.clusters.add(record.cluster);
  }
  return contents;
}

function warningsOn({ source, clusters }: Contents, call: StateCall, workspace?: Workspace): string[] {
  const { installation, stage } = source ?? {};
  const { name = installation, clusters: known } = workspace?.config ?? {};
  const warnings = [...clusters]
    .filter((cluster) => known && !Object.hasOwn(known, cluster))
    .map((cluster) => `the export has output for the cluster ${cluster}, which this workspace lacks`);
  if (installation !== undefined && installation !== name)
    warnings.push(`the export is of the installation "${installation}", and this is "${name}"`);
  if (stage !== undefined && stage !== call.stage && stage !== call.takeOver)
    warnings.push(
      `objects that the stack ${stage} has marked stay its own, until you import with --take-over ${stage}`,
    );
  return warnings;
}

function lineOf(record: Imported): string {
  const what =
    record.kind === 'output'
      ? `output of ${record.profile} for ${record.owner} on ${record.cluster}`
      : `${record.kind === 'tombstone' ? 'deleted project' : 'project'} ${record.project}`;
  return plain(`${record.outcome === 'updated' ? '~' : '='} ${what}: ${OUTCOMES[record.outcome]}`);
}

function summaryOf(records: Imported[]): string[] {
  const titles = { project: 'Projects', tombstone: 'Deleted projects', output: 'Outputs of charts and functions' };
  return Object.entries(titles).flatMap(([kind, title]) => {
    const counts = Object.entries(OUTCOMES).flatMap(([outcome, words]) => {
      const { length } = records.filter((each) => each.kind === kind && each.outcome === outcome);
      return length > 0 ? `${numeral(length)} ${words}` : [];
    });
    return counts.length > 0 ? `${title}: ${counts.join(', ')}.` : [];
  });
}
