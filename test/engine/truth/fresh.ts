import { isDeepStrictEqual } from 'node:util';
import type { Loose } from '../../support/scenario.ts';

// The oracle. It shares no code with the engine: the server says what a template makes, by a plain creation.

export const PERSON = 'person';

/** What others add to these changes what they allow, so only their metadata may be anyone else's. */
const POLICIES = ['Role', 'RoleBinding', 'NetworkPolicy', 'ResourceQuota', 'LimitRange'];

/** All that may differ between two objects that were made alike. */
const INCIDENTAL = [
  /^\/status$/,
  /^\/metadata\/(namespace|uid|resourceVersion|generation|creationTimestamp|managedFields)$/,
  /^\/metadata\/(labels|annotations)\/kubestamp\.dev~1(installation|mark|spec-hash)$/,
  // A DaemonSet counts its templates.
  /^\/metadata\/annotations\/deprecated\.daemonset\.template\.generation$/,
  // A Job's UID, in its labels and its selector.
  /\/(labels|matchLabels)\/(batch\.kubernetes\.io~1)?controller-uid$/,
];
/** Of a Service. Which they are is incidental, but not whether it has them. */
const ALLOCATED = /^\/spec\/(clusterIP|clusterIPs\/\d+|healthCheckNodePort|ports\/\d+\/nodePort)$/;

/** What to create for comparison: the template, and those fields of the live object that a person owns and it does not set. */
export function expectedOf(template: Loose, live: Loose): Loose {
  const entries: Loose[] = (live.metadata.managedFields ?? []).filter(({ manager }: Loose) => manager === PERSON);
  const owned = entries.map(({ fieldsV1 }) =>
    POLICIES.includes(live.kind) ? { 'f:metadata': fieldsV1['f:metadata'] ?? { '.': {} } } : fieldsV1,
  );
  const plain = JSON.parse(JSON.stringify(template, (_, value) => value ?? undefined));
  const whole = owned.reduce((result, fields) => withOwned(result, live, fields), plain);
  const expected = mapped(whole, (path, value) =>
    isIncidental(path) || (ALLOCATED.test(path) && value !== 'None') ? undefined : value,
  );
  // A Job's completions default to 1 only if it is made with no parallelism, and a person set that later.
  if (live.kind === 'Job' && !plain.spec.parallelism && whole.spec.parallelism) expected.spec.completions ??= 1;
  // The template's default stays beside the type that a person chose later.
  if (live.kind === 'DaemonSet' && !plain.spec.updateStrategy && whole.spec.updateStrategy?.type === 'OnDelete')
    expected.spec.updateStrategy.rollingUpdate ??= live.spec.updateStrategy.rollingUpdate;
  // A Job with no label at all would be given those of its Pods.
  expected.metadata.labels = { ...expected.metadata.labels, 'kubestamp.dev/installation': 'any' };
  return expected;
}

/** By JSON pointer, each value that counts. */
export function leavesOf(object: Loose): Record<string, unknown> {
  const leaves: Record<string, unknown> = {};
  mapped(object, (path, value) => {
    if (isIncidental(path)) return undefined;
    // A load balancer keeps the node ports that it has when it is told to allocate no more.
    if (path.endsWith('/nodePort') && object.spec.allocateLoadBalancerNodePorts === false) return undefined;
    const isEmpty = isDeepStrictEqual(value, {}) && !/^\/metadata\/\w+$/.test(path);
    if (ALLOCATED.test(path) && value !== 'None') leaves[path] = 'allocated';
    else if (isEmpty || typeof value !== 'object') leaves[path] = value;
    return value;
  });
  return leaves;
}

/** The pointers at which they differ. */
export function differences(one: Loose, other: Loose): string[] {
  const [left, right] = [leavesOf(one), leavesOf(other)];
  return Object.keys({ ...left, ...right }).filter((path) => !isDeepStrictEqual(left[path], right[path]));
}

export function at(object: Loose | undefined, pointer: string): Loose | undefined {
  const keys = pointer.split('/').slice(1);
  return keys.reduce((value, key) => value?.[key.replaceAll('~1', '/')], object);
}

/** A copy in which each value, from the top down, is what `change` makes of it. Undefined drops it. */
export function mapped(object: Loose, change: (path: string, value: unknown) => unknown, path = ''): Loose {
  const entries = Object.entries(object).flatMap(([key, old]) => {
    const place = `${path}/${key.replaceAll('/', '~1')}`;
    const value = change(place, old);
    return value === undefined
      ? []
      : [[key, value && typeof value === 'object' ? mapped(value, change, place) : value]];
  });
  return Array.isArray(object) ? entries.map(([, value]) => value) : Object.fromEntries(entries);
}

function isIncidental(path: string): boolean {
  return INCIDENTAL.some((pattern) => pattern.test(path));
}

/** `fields` is a part of an entry in `managedFields`. */
function withOwned(wanted: Loose | undefined, live: Loose | undefined, fields: Loose): Loose | undefined {
  const members = Object.keys(fields).filter((member) => member !== '.');
  if (live === undefined) return wanted;
  // An empty value in a template is a placeholder, which others may fill.
  const isPlaceholder = isDeepStrictEqual(wanted, '') || isDeepStrictEqual(wanted, []);
  if (Object.keys(fields).length === 0) return isPlaceholder ? live : (wanted ?? live);
  if (!Array.isArray(live)) {
    const owned = members.map((member) => {
      const key = member.slice('f:'.length);
      return [key, withOwned(wanted?.[key], live[key], fields[member])];
    });
    return { ...wanted, ...Object.fromEntries(owned) };
  }
  const items = [...((wanted as Loose[]) ?? [])];
  for (const [index, item] of live.entries()) {
    const member = members.find((each) => isNamedBy(each, item));
    if (!member) continue;
    const place = items.findIndex((each) => isNamedBy(member, each));
    const merged = withOwned(items[place], item, fields[member]) ?? item;
    if (place >= 0) items[place] = merged;
    else items.splice(index, 0, member.startsWith('k:') ? { ...JSON.parse(member.slice(2)), ...merged } : merged);
  }
  return items;
}

function isNamedBy(member: string, item: Loose): boolean {
  const name = JSON.parse(member.slice(2));
  if (member.startsWith('v:')) return name === item;
  return Object.keys(name).every((key) => ({ protocol: 'TCP', ...item })[key] === name[key]);
}
