import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { expect } from 'vitest';
import { StatusReader } from '../../../lib/cli/status/read.ts';
import type { Change } from '../../../lib/engine/result.ts';
import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import { type Loose, Scenario } from '../../support/scenario.ts';
import { at, differences, expectedOf, leavesOf, mapped, PERSON } from './fresh.ts';
import { type Dials, KINDS, type Kind } from './templates.ts';

const NAME = 'web';

const turn = fc.record({ dial: fc.nat(), to: fc.nat() });
const some = <Item>(item: fc.Arbitrary<Item>, maxLength: number, minLength = 1) =>
  fc.array(item, { minLength, maxLength });
const step = <Verb extends string>(...verbs: Verb[]) =>
  fc.record({ do: fc.constantFrom(...verbs), kind: fc.nat(KINDS.length - 1), turns: some(turn, 4) });
const change = step('remove', ...Array<'change'>(11).fill('change'));
const edit = step('patch', 'patch', 'patch', 'remove', 'remove', 'replace', 'replace', 'delete');

/** What happens between two passes. */
export const round = fc.record({
  changes: fc.oneof({ arbitrary: some(change, 9, 5), weight: 5 }, fc.constant([])),
  edits: some(edit, 6, 3),
  losesState: fc.nat(11).map((number) => number === 0),
});

type Drawn<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;
type Objects = Map<Kind, Loose | undefined>;

/** One tenant with an object of each kind. Every pass is checked against its plan, and against what `status` then says. */
export class History {
  readonly seen = { inSync: 0, passedPlans: 0, edits: 0, updatedKinds: new Set(), comparedKinds: new Set() };
  readonly #cluster: LocalCluster;
  readonly #s: Scenario;
  readonly #settings = new Map<Kind, number[]>();
  readonly #templates: Objects = new Map();
  /** By kind, what has been done to its object, for the message of a failure. */
  readonly #log = new Map(KINDS.map((kind) => [kind, [] as string[]]));

  private constructor(cluster: LocalCluster) {
    this.#cluster = cluster;
    this.#s = new Scenario(cluster, {}, { templates: './templates' });
  }

  static async begin(cluster: LocalCluster, draws: number[]): Promise<History> {
    const history = new History(cluster);
    await cluster.api('POST', '/api/v1/namespaces', { metadata: { name: history.#s.namespace('fresh') } });
    let drawn = 0;
    for (const kind of KINDS) {
      history.#set(
        kind,
        rendered(kind, []).settings.map(() => draws[drawn++ % draws.length] ?? 0),
      );
    }
    await history.#settle();
    return history;
  }

  async play({ changes, edits, losesState }: Drawn<typeof round>): Promise<void> {
    // With neither state nor marks, nothing would tell that an object is ours.
    for (const each of edits) await this.#edit(each, losesState);
    for (const each of changes) {
      const kind = KINDS[each.kind] as Kind;
      this.#set(kind, each.do === 'change' ? this.#turned(kind, each.turns) : undefined);
    }
    if (losesState) await this.#s.loseState();
    if (losesState) for (const log of this.#log.values()) log.push('the state is lost');
    await this.#settle();
  }

  #set(kind: Kind, settings?: number[]): void {
    const template = settings && rendered(kind, settings).template;
    if (settings) this.#settings.set(kind, settings);
    if (template || this.#templates.get(kind)) this.#s.template(kind.plural, template && this.#placed(template));
    this.#templates.set(kind, template);
    this.#log.get(kind)?.push(`template ${JSON.stringify(template)}`);
  }

  #placed(template: Loose, namespace = '{{ namespace }}'): Loose {
    return { ...template, metadata: { ...template.metadata, namespace } };
  }

  #turned(kind: Kind, turns: Drawn<typeof turn>[]): number[] {
    const settings = this.#settings.get(kind) ?? [];
    return turns.reduce((result, { dial, to }) => result.with(dial % result.length, to), settings);
  }

  /** The server may refuse it, as it would a person's. */
  async #edit({ do: verb, kind: index, turns }: Drawn<typeof edit>, sparesMarks: boolean): Promise<void> {
    const kind = KINDS[index] as Kind;
    const live = await this.#s.get(pathOf(kind));
    if (!live || !this.#templates.get(kind)) return;
    if (verb === 'delete') return this.#delete(kind);
    const spared = sparesMarks ? /^\/(kind|apiVersion|metadata)/ : /^\/(kind|apiVersion|metadata(?!\/(labels|annot)))/;
    const draw = turns[0]?.to ?? 0;
    const other = rendered(kind, this.#turned(kind, turns)).template;
    if (sparesMarks) other.metadata = this.#templates.get(kind)?.metadata;
    const requests = {
      patch: () => ['PATCH', patchBetween(this.#templates.get(kind), other), 'merge-patch+json'],
      remove() {
        const paths: string[] = [];
        mapped({ ...live, status: undefined }, (path, value) => paths.push(path) && value);
        const removable = paths.filter((path) => !spared.test(path) && path !== '/status');
        return ['PATCH', [{ op: 'remove', path: removable[draw % removable.length] }], 'json-patch+json'];
      },
      // From a file of one's own, or from an edited copy, which has our marks.
      replace() {
        const { resourceVersion, finalizers } = live.metadata;
        const metadata = sparesMarks || draw % 2 ? live.metadata : { ...other.metadata, resourceVersion, finalizers };
        return ['PUT', { ...other, metadata: { ...metadata, managedFields: undefined } }, 'json'];
      },
    };
    const [method, body, type] = requests[verb]() as ['PATCH' | 'PUT', Loose, string];
    const url = `${this.#s.pathOf(pathOf(kind))}?fieldManager=${PERSON}`;
    const { status } = await this.#cluster.api(method, url, body, `application/${type}`);
    if (status !== 200) return;
    this.seen.edits++;
    this.#log.get(kind)?.push(`${verb} ${JSON.stringify(body)}`);
  }

  async #delete(kind: Kind): Promise<void> {
    // No controller runs that would let go of a claim.
    await this.#s.edit(pathOf(kind), { metadata: { finalizers: null } }, PERSON);
    await this.#s.delete(`${pathOf(kind)}?propagationPolicy=Background`);
    this.seen.edits++;
    this.#log.get(kind)?.push('delete');
  }

  /** Each template is valid, so only an immutable field may stand in the way, and the advice to delete its object helps. */
  async #settle(): Promise<void> {
    for (const deleted = new Set<Kind>(); ; ) {
      const refusals = (await this.#pass()).flatMap(({ message }) => message.split('\n'));
      if (refusals.length === 0) return;
      const known = deleted.size;
      for (const refusal of refusals.filter((each) => !/: withheld until |^and \d+ more$/.test(each))) {
        const kind = kindIn(refusal);
        expect(refusal, this.#story(kind)).toMatch(/ is immutable, and differs in /);
        if (!kind || deleted.has(kind)) throw new Error(`a dead end: ${refusal}`);
        deleted.add(kind);
        await this.#delete(kind);
      }
      expect(deleted.size, refusals.join('\n')).toBeGreaterThan(known);
    }
  }

  async #pass() {
    const before = await this.#objects();
    const plan = await this.#s.plan();
    const sync = await this.#s.sync();
    const after = await this.#objects();
    const done = sync.reports.flatMap(({ changes }) => changes);
    for (const kind of KINDS) {
      const own = changesTo(kind, done);
      if (own.length > 0) this.#log.get(kind)?.push(`sync: ${own.map(({ action, note }) => note ?? action)}`);
      const drifts = sync.reports.flatMap(({ owners }) => owners.flatMap((owner) => owner.drifts));
      for (const { object, fields } of drifts)
        if (kindIn(object) === kind) this.#log.get(kind)?.push(`drift: ${fields}`);
      if (own.some(({ action }) => action === 'updated')) this.seen.updatedKinds.add(kind);
    }

    const [error] = [...plan.errors, ...sync.errors];
    const story = `${error?.message}\n${this.#story(kindIn(error?.message))}`;
    expect(plan.errors.length > 0, `whether plan fails: ${story}`).toBe(sync.errors.length > 0);
    if (plan.errors.length === 0) {
      this.seen.passedPlans++;
      for (const kind of KINDS) {
        this.#checkPlan(kind, changesTo(kind, plan.changes), changesTo(kind, done), before.get(kind), after.get(kind));
      }
    }

    const { owners, orphans } = await new StatusReader(await this.#s.fleet()).read();
    if (owners.length > 0 && owners.every(({ state }) => state === 'in sync')) {
      this.seen.inSync++;
      const named = orphans.map(({ object }) => kindIn(object));
      await Promise.all(KINDS.map((kind) => this.#checkObject(kind, after.get(kind), named.includes(kind))));
    }
    return sync.errors;
  }

  #checkPlan(kind: Kind, planned: Change[], done: Change[], before?: Loose, after?: Loose): void {
    const story = `${this.#story(kind)}\nplan: ${JSON.stringify(planned.map(({ fields }) => fields))}`;
    const gist = ({ action, note }: Change) => ({ action, note });
    expect(done.map(gist), story).toEqual(planned.map(gist));
    const [{ action, note, fields = [] } = {} as Partial<Change>] = planned;
    if (action === 'deleted' || (!action && !before)) expect(after, story).toBeUndefined();
    else if (!before || note === 'recreated')
      expect(after?.metadata.uid ?? '', story).not.toBe(before?.metadata.uid ?? '');
    else {
      expect(after?.metadata.uid, story).toBe(before.metadata.uid);
      const foreseen = fields.reduce((object, { path, after: value }) => withValue(object, path, value), before);
      // A Secret's values are masked.
      const isMasked = (path: string) => kind.kind === 'Secret' && fields.some((field) => path.startsWith(field.path));
      // A plan names the fields that go, and not the map that goes with the last of them.
      const isEmpty = (path: string) => [foreseen, after].some((each) => isDeepStrictEqual(at(each, path), {}));
      const unforeseen = differences(foreseen, after ?? {}).filter((path) => !isMasked(path) && !isEmpty(path));
      expect(valuesAt(after, unforeseen), `not as planned: ${story}`).toEqual(valuesAt(foreseen, unforeseen));
    }
  }

  async #checkObject(kind: Kind, live: Loose | undefined, isNamedAsOrphan: boolean): Promise<void> {
    const template = this.#templates.get(kind);
    const story = `"in sync": ${this.#story(kind)}`;
    if (!template) return expect(live && !isNamedAsOrphan ? live : undefined, story).toBeUndefined();
    if (!live) throw new Error(`it is missing, though ${story}`);
    const collection = this.#s.pathOf(pathOf(kind, ''), 'fresh');
    const { status, body } = await this.#cluster.api('POST', `${collection}?dryRun=All`, expectedOf(template, live));
    expect(status, `${body.message}: ${story}`).toBe(201);
    expect(leavesOf(live), story).toEqual(leavesOf(body));
    this.seen.comparedKinds.add(kind);
  }

  async #objects(): Promise<Objects> {
    return new Map(await Promise.all(KINDS.map(async (kind) => [kind, await this.#s.get(pathOf(kind))] as const)));
  }

  #story(kind?: Kind): string {
    return [kind?.kind, ...((kind && this.#log.get(kind)) ?? []).slice(-12)].join('\n');
  }
}

function rendered({ apiVersion, kind, body }: Kind, given: number[]): { template: Loose; settings: number[] } {
  const settings: number[] = [];
  const one: Dials['one'] = (...values) => {
    settings.push(given[settings.length] ?? 0);
    return values[(settings.at(-1) ?? 0) % values.length] as (typeof values)[number];
  };
  const maybe: Dials['maybe'] = (...values) => one(undefined, null, ...values, ...values);
  const labels = maybe<Loose>({ team: 'a' }, { team: 'b', tier: '' });
  const annotations = { note: one(undefined, 'x', 'y'), 'kubestamp.dev/recreate': one('true', 'true', undefined) };
  const template = { apiVersion, kind, metadata: { name: NAME, labels, annotations }, ...body({ one, maybe }) };
  return { template: JSON.parse(JSON.stringify(template)), settings };
}

function pathOf({ apiVersion, plural }: Kind, name = `/${NAME}`): string {
  return `${apiVersion === 'v1' ? '' : `${apiVersion}/`}${plural}${name}`;
}

function kindIn(message = ''): Kind | undefined {
  const [, name] = new RegExp(`(\\w+) \\S+/${NAME}\\b`).exec(message) ?? [];
  return KINDS.find(({ kind }) => kind === name);
}

function changesTo({ kind }: Kind, changes: Change[]): Change[] {
  return changes.filter(({ object }) => object.kind === kind && object.metadata.name === NAME);
}

/** A JSON merge patch. */
function patchBetween(from: Loose | undefined, to: Loose | undefined): unknown {
  if (![from, to].every((value) => value?.constructor === Object)) return to ?? null;
  const keys = Object.keys({ ...from, ...to }).filter((key) => !isDeepStrictEqual(from?.[key], to?.[key]));
  return Object.fromEntries(keys.map((key) => [key, patchBetween(from?.[key], to?.[key])]));
}

function withValue(object: Loose | undefined, pointer: string, value: unknown): Loose {
  if (pointer === '') return value as Loose;
  const [, first = '', rest = ''] = /^\/([^/]*)(.*)$/.exec(pointer) ?? [];
  const key = first.replaceAll('~1', '/');
  const item = withValue(object?.[key], rest, value);
  if (Array.isArray(object)) return object.toSpliced(Number(key), 1, ...(item === undefined ? [] : [item]));
  const { [key]: _, ...others } = object ?? {};
  return item === undefined ? others : { ...others, [key]: item };
}

function valuesAt(object: Loose = {}, pointers: string[]): Loose {
  return Object.fromEntries(pointers.map((pointer) => [pointer, at(object, pointer)]));
}
