import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect } from 'vitest';
import { type Chaos, chaosFrom } from '../../../lib/base/chaos.ts';
import type { LocalCluster } from '../../../scripts/local/cluster.ts';
import { binding, folderOf, object } from '../../support/objects.ts';
import { type Loose, Scenario } from '../../support/scenario.ts';
import { MEDDLER, MEDDLING } from './meddling.ts';
import { checkConvergence, checkPromises } from './promises.ts';
import { FIXED_TEMPLATES, KINDS, type Kind, matches, PROFILES } from './workspace.ts';

export interface Seen {
  cluster: string;
  id: string;
  name: string;
  path: string;
  live?: Loose;
}

/** `a` is in the workspace, and the others come by command. */
const PROJECTS = ['a', 'b', 'c'];

const project = fc.constantFrom(...PROJECTS);
const outsider = fc.constantFrom('b', 'c');
const cluster = fc.constantFrom('east', 'west');
const name = fc.constantFrom(...Object.keys(KINDS));
const size = fc.constantFrom('small', 'large', undefined);
const doing = (weight: number, verbs: string[], fields = {}) => ({
  weight,
  arbitrary: fc.record({ do: fc.constantFrom(...verbs), ...fields }),
});

export const step = fc.oneof(
  doing(3, ['toggle template'], { name }),
  doing(4, ['set'], { project, size, n: fc.constantFrom('1', '2', '3', '4', 'lots', undefined) }),
  doing(2, ['add'], { project: outsider, size }),
  doing(2, ['archive', 'delete project'], { project, namespaces: fc.boolean() }),
  doing(3, ['edit', 'delete', 'strip label'], { project, cluster, name }),
  doing(1, ['meddle'], { cluster, name, how: fc.constantFrom(...Object.keys(MEDDLING)) }),
  doing(1, ['adopt'], { project, cluster }),
  doing(2, ['crash'], { after: fc.nat(12) }),
  doing(2, ['back up', 'restore state', 'restore cluster', 'restore cluster'], { withFields: fc.boolean() }),
  doing(7, ['pass', 'pass', 'unconfirmed pass', 'chaotic pass', 'lose state']),
);

/** What the workspace and its projects say, and what may therefore happen on two clusters. */
export class Model {
  readonly s: Scenario;
  readonly templates = new Set(Object.keys(KINDS));
  projects: Loose = { a: { state: 'live', size: 'large', n: '1' }, b: { state: 'absent' }, c: { state: 'absent' } };
  /** The UIDs of objects that kubestamp cannot know that it made. */
  readonly foreign = new Set<string>();
  /** Those of objects without our label. Once the state is lost too, nothing leads to them. */
  readonly untraceable = new Set<string>();
  readonly #clusters: Record<string, LocalCluster>;
  readonly #random: () => number;
  #backup?: { projects: Loose; seen: Seen[] };
  #passes = 0;
  /** A restore can bring back a kind that is no longer listed, and only a sweep finds that. */
  #isRestored = false;

  constructor(clusters: Record<'east' | 'west', LocalCluster>, random: () => number) {
    this.#clusters = clusters;
    this.#random = random;
    this.s = new Scenario(
      clusters.east,
      {},
      {
        adoptNamespaces: ['*'],
        projectValues: ['n'],
        profiles: Object.fromEntries(
          Object.entries(PROFILES).map(([id, profile]) => [id, { ...profile, templates: `./${id}` }]),
        ),
      },
    );
    this.s.config.clusters.west = { kubeconfig: { file: clusters.west.kubeconfigFile }, labels: { edge: 'yes' } };
    for (const [profile, namespace] of Object.entries(FIXED_TEMPLATES)) this.s.write(folderOf(profile, { namespace }));
    for (const [id, { profile, template }] of Object.entries(KINDS))
      this.s.write(folderOf(profile, { [id]: template }));
  }

  isRendered(id: string): boolean {
    return this.projects[id].state === 'live' && this.projects[id].n !== undefined;
  }

  wants({ cluster, id, name }: Seen): boolean {
    const kind = KINDS[name];
    return !kind || (this.templates.has(name) && matches(kind.profile, cluster, this.projects[id].size));
  }

  async take(action: Loose): Promise<unknown> {
    const { s } = this;
    const kind = KINDS[action.name] as Kind;
    const path = kind && s.pathOf(kind.path, action.project);
    const api = this.#clusters[action.cluster]?.api as LocalCluster['api'];
    switch (action.do) {
      case 'toggle template':
        if (this.templates.delete(action.name)) return rmSync(join(s.folder, kind.profile, `${action.name}.yaml`));
        this.templates.add(action.name);
        return s.write(folderOf(kind.profile, { [action.name]: kind.template }));
      case 'add':
      case 'set':
      case 'archive':
      case 'delete project':
        return this.#changeProject(action);
      case 'edit':
        return api('PATCH', path, kind.tamper);
      case 'strip label':
        return this.untraceable.add((await api('PATCH', path, { metadata: { labels: null } })).body.metadata?.uid);
      case 'delete':
        return kind.role !== 'data' && api('DELETE', path);
      case 'meddle':
        return this.#meddle(action);
      case 'adopt':
        await this.#createByHand(api, '/api/v1/namespaces', object('v1', 'Namespace', s.namespace(action.project)));
        return this.#createByHand(api, s.pathOf('rbac.authorization.k8s.io/v1/rolebindings', action.project), {
          ...binding('edit'),
          metadata: { name: 'editors' },
        });
      case 'crash': {
        let writes = 0;
        return this.#disturbedPass(
          (write) => (writes++ < action.after ? write() : Promise.reject(new Error('killed'))),
          true,
        );
      }
      case 'chaotic pass':
        return this.#disturbedPass(chaosFrom('0.3', this.#random), false);
      case 'lose state':
        this.projects = { a: this.projects.a, b: { state: 'absent' }, c: { state: 'absent' } };
        return s.loseState();
      case 'back up':
        return this.#backUp();
      case 'restore state':
        return this.#restoreState();
      case 'restore cluster':
        return this.#restoreCluster(action.withFields);
      case 'unconfirmed pass':
        return this.#checked(() => this.#sync(false));
      default:
        return this.#cleanPass(true);
    }
  }

  async #cleanPass(allowMassDelete: boolean): Promise<Loose[]> {
    const { result, after } = await this.#checked(() =>
      this.#sync(allowMassDelete, this.#isRestored ? 'all' : undefined),
    );
    this.#isRestored = false;
    const isMeddlers = (error: Loose) => error.project === MEDDLER || error.owner?.includes(this.s.namespace(MEDDLER));
    checkConvergence(
      this,
      after,
      result.errors.filter((error) => !isMeddlers(error) && !error.message.includes('being deleted')),
    );
    if (!this.#backup) await this.#backUp();
    await this.#finishDeletions(after);
    return result.errors.filter(isMeddlers);
  }

  /** Whatever the meddler does, one pass with no confirmation repairs and prunes for the others. */
  async #meddle({ cluster: where, name, how }: Loose): Promise<void> {
    const { s } = this;
    const cluster = this.#clusters[where] as LocalCluster;
    const kind = KINDS[name] as Kind;
    const path = s.pathOf(kind.path, MEDDLER);
    await this.#cleanPass(true);
    const end = await MEDDLING[how]?.({ cluster, s, path });
    for (const project of [...PROJECTS, MEDDLER]) await this.take({ do: 'edit', project, cluster: where, name });
    await this.take({ do: 'toggle template', name: 'editors' });
    const errors = await this.#cleanPass(false);
    if (typeof end === 'function') await end();
    // Its own object is repaired too, unless that is said.
    const isWanted = this.templates.has(name) && matches(kind.profile, where, 'large');
    const isExcused = errors.some(
      (error) =>
        error.project === MEDDLER && error.cluster === where && error.message.includes(`/${path.split('/').at(-1)} `),
    );
    if (isWanted && (kind.role === 'guardrail' ? how !== 'a webhook that hangs' : !isExcused))
      expect(kind.read((await cluster.api('GET', path)).body), `${how}: ${path}`).toBe('1');
  }

  async #changeProject({ do: verb, project: id, size, n, namespaces }: Loose): Promise<void> {
    const before = this.projects[id];
    const cli = (...args: string[]) => this.#checked(() => this.s.cli('project', ...args));
    if (id === 'a') {
      const state = { set: 'live', archive: 'archived' }[verb as string] ?? 'absent';
      this.projects.a = verb === 'set' ? { state, size, n } : { ...before, state };
    } else if (verb === 'add') {
      const kept = ['live', 'archived'].includes(before.state) ? before : { n: '1' };
      this.projects[id] = { state: 'live', size: size ?? kept.size, n: kept.n };
      await cli(
        'add',
        id,
        ...(size ? ['--label', `size=${size}`] : []),
        ...(kept === before ? [] : ['--value', 'n=1']),
      );
    } else if (verb === 'set' && before.state === 'live') {
      this.projects[id] = { state: 'live', size, n };
      await cli(
        'set',
        id,
        ...(size ? ['--label', `size=${size}`] : ['--unset-label', 'size']),
        ...(n ? ['--value', `n=${n}`] : ['--unset-value', 'n']),
      );
    } else if (verb === 'archive' && before.state === 'live') {
      this.projects[id] = { ...before, state: 'archived' };
      await cli('archive', id);
    } else if (verb === 'delete project') {
      const uids = new Set((await this.#look()).flatMap((each) => (each.id === id && each.live?.metadata.uid) || []));
      this.projects[id] = { state: 'deleted', confirmation: { uids, namespaces } };
      await this.#finishDeletions((await cli('delete', id, ...(namespaces ? ['--delete-namespaces'] : []))).after);
    }
  }

  async #checked<Result>(work: () => Promise<Result>): Promise<{ result: Result; after: Seen[] }> {
    const { state, size, n } = this.projects.a;
    this.s.config.projects = { [MEDDLER]: { labels: { size: 'large' }, values: { n: '1' } } };
    if (state !== 'absent')
      this.s.config.projects.a = { archived: state === 'archived', labels: { size }, values: { n } };
    const before = await this.#look();
    const result = await work();
    const after = await this.#look();
    checkPromises(this, before, after);
    return { result, after };
  }

  #sync(allowMassDelete: boolean, verify?: 'all') {
    return this.s.sync({ allowMassDelete, verify, now: Date.now() + ++this.#passes * 3_600_000 });
  }

  async #disturbedPass(chaos: Chaos, dies: boolean): Promise<void> {
    this.s.services = { chaos };
    await this.s.restart();
    await this.#checked(async () => {
      const fleet = await this.s.fleet();
      for (const each of dies ? Object.keys(this.#clusters) : [])
        fleet.ledgerOf(each).save = () => Promise.reject(new Error('killed'));
      await this.#sync(true);
    });
    this.s.services = {};
    await this.s.restart();
  }

  #look(): Promise<Seen[]> {
    const places = Object.keys(this.#clusters).flatMap((cluster) =>
      PROJECTS.flatMap((id) => [
        { cluster, id, name: 'namespace', path: `/api/v1/namespaces/${this.s.namespace(id)}` },
        ...Object.entries(KINDS).map(([name, { path }]) => ({ cluster, id, name, path: this.s.pathOf(path, id) })),
      ]),
    );
    return Promise.all(
      places.map(async (place) => {
        const reply = await this.#clusters[place.cluster]?.api('GET', place.path);
        return { ...place, live: reply?.status === 200 ? reply.body : undefined };
      }),
    );
  }

  /** Does the namespace controller's job, at once. */
  async #finishDeletions(seen: Seen[]): Promise<void> {
    for (const { cluster, id, path, live } of seen.filter(
      (each) => each.name === 'namespace' && each.live?.metadata.deletionTimestamp,
    )) {
      const { api } = this.#clusters[cluster] as LocalCluster;
      for (const inside of seen.filter((each) => each.cluster === cluster && each.id === id && each.path !== path)) {
        await api('PATCH', inside.path, { metadata: { finalizers: null } });
        await api('DELETE', inside.path);
      }
      await api('PUT', `${path}/finalize`, { ...live, spec: { finalizers: [] } });
    }
  }

  async #createByHand(api: LocalCluster['api'], collection: string, body: Loose): Promise<Loose | undefined> {
    const reply = await api('POST', collection, body);
    if (reply.status !== 201) return undefined;
    this.foreign.add(reply.body.metadata.uid);
    if (!body.metadata.labels?.['kubestamp.dev/installation']) this.untraceable.add(reply.body.metadata.uid);
    return reply.body;
  }

  async #backUp(): Promise<void> {
    await this.#checked(() => this.#sync(false));
    await this.s.restart();
    rmSync(join(this.s.folder, '.backup'), { recursive: true, force: true });
    cpSync(join(this.s.folder, '.kubestamp'), join(this.s.folder, '.backup'), { recursive: true });
    this.#backup = { projects: structuredClone(this.projects), seen: await this.#look() };
  }

  async #restoreState(): Promise<void> {
    this.#isRestored = true;
    await this.s.loseState();
    cpSync(join(this.s.folder, '.backup'), join(this.s.folder, '.kubestamp'), { recursive: true });
    this.projects = { ...structuredClone(this.#backup?.projects), a: this.projects.a };
  }

  /** As a backup tool does: whatever is missing comes back with its marks and a new UID. */
  async #restoreCluster(withFields: boolean): Promise<void> {
    this.#isRestored = true;
    for (const { cluster, path, live } of this.#backup?.seen ?? []) {
      if (!live || live.metadata.deletionTimestamp) continue;
      const { api } = this.#clusters[cluster] as LocalCluster;
      const { name, labels, annotations, managedFields, uid } = live.metadata;
      const copy = await this.#createByHand(api, path.replace(/\/[^/]+$/, ''), {
        ...live,
        metadata: { name, labels, annotations },
        status: undefined,
      });
      if (!copy || !withFields) continue;
      await api('PATCH', path, { metadata: { managedFields } });
      if (!this.foreign.has(uid)) this.foreign.delete(copy.metadata.uid);
    }
  }
}
