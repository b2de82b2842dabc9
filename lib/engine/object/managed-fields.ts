import { isMap, type Json, type JsonMap, toPointer, valueAt } from '../../base/json.ts';
import type { LiveObject, ManagedFieldsEntry } from '../../kube/manifest.ts';
import { POD_SECURITY } from './kinds.ts';

/** The names under which flyte-core's and flyte-binary's controller write. */
const FLYTE_MANAGERS = ['flyteadmin', 'flyte'];

/** The server's name for whoever set the fields of an object whose `managedFields` were cleared. */
const UNKNOWN_MANAGER = 'before-first-apply';

export interface Reclaim {
  managedFields: ManagedFieldsEntry[];
  /** Pointers to what Flyte set and we do not, which goes with the next apply. */
  dropped: string[];
}

export function isManagedBy({ metadata }: LiveObject, manager: string): boolean {
  return metadata.managedFields?.some((entry) => isApplyOf(entry, manager)) ?? false;
}

export function writersOf({ metadata }: LiveObject): 'nobody' | 'flyte' | 'flyte and others' | 'aggregator' | 'others' {
  const writers = (metadata.managedFields ?? []).filter(({ subresource }) => subresource !== 'status');
  if (writers.length === 0) return 'nobody';
  if (writers.every(({ manager }) => manager === 'clusterrole-aggregation-controller')) return 'aggregator';
  if (writers.every(isFlyte)) return 'flyte';
  return writers.some(isFlyte) ? 'flyte and others' : 'others';
}

/**
 * An apply removes only fields that are ours alone. So first make ours all that Flyte's controller set, or that we set
 * by other means than an apply. Nothing if there is nothing to take.
 */
export function reclaim(object: LiveObject, manager: string): Reclaim | undefined {
  const entries = object.metadata.managedFields ?? [];
  const ours = entries.find((entry) => isApplyOf(entry, manager));
  const others = entries.filter((entry) => entry !== ours && !entry.subresource);
  const taken = others.filter((entry) => isFlyte(entry) || entry.manager === manager);
  // The unknown manager shares all our fields, and would keep each one alive after we drop it.
  const dismissed = [...taken, ...others.filter((entry) => entry.manager === UNKNOWN_MANAGER)];
  if (!ours || dismissed.length === 0) return undefined;
  const fieldsOf = (some: ManagedFieldsEntry[]): JsonMap =>
    some.reduce((all, { fieldsV1 }) => union(all, fieldsV1), {});
  const enlarged = { ...ours, fieldsV1: fieldsOf([ours, ...taken]) };
  return {
    managedFields: entries
      .filter((entry) => !dismissed.includes(entry))
      .map((entry) => (entry === ours ? enlarged : entry)),
    dropped: pointersTo(object, fieldsOf(taken.filter(isFlyte)), ours.fieldsV1),
  };
}

/** The other managers that hold any of the fields. */
export function managersOf(object: LiveObject, manager: string, pointers: string[]): string[] {
  const holders = othersOf(object, manager).filter(({ fieldsV1 }) =>
    pointersTo(object, fieldsV1)
      .map((held) => held.replace(/^\/stringData/, '/data'))
      .some((held) => pointers.some((pointer) => overlap(held, pointer))),
  );
  return [...new Set(holders.map((entry) => entry.manager))];
}

/** Pointers to the fields that the manager holds. */
export function fieldsHeldBy(object: LiveObject, manager: string): string[] {
  const entries = (object.metadata.managedFields ?? []).filter((entry) => entry.manager === manager);
  return entries.flatMap(({ fieldsV1 }) => pointersTo(object, fieldsV1));
}

/** Pointers to the fields that anyone holds. */
export function heldFields(object: LiveObject): string[] {
  return (object.metadata.managedFields ?? []).flatMap(({ fieldsV1 }) => pointersTo(object, fieldsV1));
}

export function podSecurityLabelsOf(namespace: LiveObject, manager: string): string[] {
  const ours = namespace.metadata.managedFields?.find((entry) => isApplyOf(entry, manager));
  return Object.keys(namespace.metadata.labels ?? {}).filter(
    (label) => label.startsWith(POD_SECURITY) && valueAt(ours?.fieldsV1, 'f:metadata', 'f:labels', `f:${label}`),
  );
}

/** Whether one pointer is the other, or lies below it. */
export function overlap(a: string, b: string): boolean {
  return `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);
}

/** The fields that others have set and we have not. */
export function additionsTo(object: LiveObject, manager: string): { manager: string; pointer: string }[] {
  const ours = object.metadata.managedFields?.find((entry) => isApplyOf(entry, manager));
  return othersOf(object, manager).flatMap((entry) =>
    pointersTo(object, entry.fieldsV1, ours?.fieldsV1).map((pointer) => ({ manager: entry.manager, pointer })),
  );
}

function othersOf({ metadata }: LiveObject, manager: string): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter((entry) => entry.manager !== manager && entry.subresource !== 'status');
}

function isApplyOf(entry: ManagedFieldsEntry, manager: string): boolean {
  return entry.manager === manager && entry.operation === 'Apply' && !entry.subresource;
}

function isFlyte({ manager, operation }: ManagedFieldsEntry): boolean {
  return operation === 'Update' && FLYTE_MANAGERS.includes(manager);
}

function union(a: Json | undefined, b: Json | undefined): JsonMap {
  const keys = new Set([a, b].flatMap((fields) => (isMap(fields) ? Object.keys(fields) : [])));
  return Object.fromEntries([...keys].map((key) => [key, union(valueAt(a, key), valueAt(b, key))]));
}

/** Turns the leaves of a field set, less those in `except`, into JSON pointers into `value`. */
function pointersTo(value: Json | undefined, fields: Json | undefined, except?: Json, path: string[] = []): string[] {
  const members = Object.keys(isMap(fields) ? fields : {}).filter((member) => member !== '.');
  if (members.length === 0) return except === undefined && path.length > 0 ? [toPointer(path)] : [];
  return members.flatMap((member) => {
    const key = keyIn(value, member);
    return pointersTo(valueAt(value, key), valueAt(fields, member), valueAt(except, member), [...path, key]);
  });
}

/** A field set names a map's member `f:NAME`, and a list's by its keys (`k:`), its value (`v:`) or its index (`i:`). */
function keyIn(value: Json | undefined, member: string): string {
  const name = member.slice(2);
  if (!Array.isArray(value) || member.startsWith('i:')) return name;
  const wanted: Json = JSON.parse(name);
  const matches = (item: Json): boolean =>
    isMap(wanted) ? Object.keys(wanted).every((key) => valueAt(item, key) === wanted[key]) : item === wanted;
  return String(value.findIndex(matches));
}
