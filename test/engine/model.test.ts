import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { chaosFrom } from '../../lib/base/chaos.ts';
import { versionAfter } from '../../lib/state/projects.ts';
import { binding, configMap, NAMESPACE, object, quota, secret } from '../support/objects.ts';
import { type Loose, Scenario, useCluster } from '../support/scenario.ts';

const cluster = useCluster({ controllers: true });

const SEED = 20_270_102;
const PROJECTS = ['a', 'b', 'c'] as const;

interface Kind {
  template: Loose;
  path: string;
  /** The field that holds the project's value, as read from a live object, and a hand edit of it. */
  read(live: Loose): string;
  tamper: Loose;
}

const annotated = { annotations: { n: '{{ n }}' } };
const inAnnotation = {
  read: (live: Loose) => live.metadata.annotations?.n,
  tamper: { metadata: { annotations: { n: '99' } } },
};
const KINDS = {
  app: {
    template: configMap('app', { n: '{{ n }}' }),
    path: 'configmaps/app',
    read: (live) => live.data?.n,
    tamper: { data: { n: '99' } },
  },
  token: {
    template: secret('token', { n: '{{ n }}' }),
    path: 'secrets/token',
    read: (live) => atob(live.data?.n ?? ''),
    tamper: { data: null },
  },
  quota: {
    template: quota({ pods: '{{ n }}' }),
    path: 'resourcequotas/quota',
    read: (live) => Object.values(live.spec.hard).join(),
    tamper: { spec: { hard: { services: '3' } } },
  },
  binding: {
    template: binding('view', annotated),
    path: 'rbac.authorization.k8s.io/v1/rolebindings/binding',
    ...inAnnotation,
  },
  claim: {
    template: object('v1', 'PersistentVolumeClaim', 'claim', {
      metadata: annotated,
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    }),
    path: 'persistentvolumeclaims/claim',
    ...inAnnotation,
  },
} satisfies Record<string, Kind>;

const project = fc.constantFrom(...PROJECTS);
const name = fc.constantFrom(...(Object.keys(KINDS) as (keyof typeof KINDS)[]));
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ do: fc.constant('toggle template'), name }) },
  {
    weight: 2,
    arbitrary: fc.record({
      do: fc.constant('set value'),
      project,
      n: fc.option(fc.integer({ min: 1, max: 9 }), { freq: 4 }),
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({
      do: fc.constant('set project'),
      project,
      to: fc.constantFrom('live', 'live', 'archived', 'absent', 'deleted'),
    }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constantFrom('edit', 'delete', 'strip label'), project, name }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant('crash'), after: fc.nat(8) }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constantFrom('pass', 'pass', 'chaotic pass', 'lose state') }) },
);

/** What the workspace says, and what must therefore be on the cluster. */
class Model {
  readonly s = new Scenario(cluster, { NAMESPACE });
  readonly templates = new Set<keyof typeof KINDS>();
  readonly projects = Object.fromEntries(PROJECTS.map((id) => [id, { state: 'live', n: 1 as number | null }])) as Loose;
  /** Objects that have lost their label since the last clean pass. With the state lost too, nothing leads to them. */
  readonly unlabelled = new Set<string>();

  isRendered = (id: string) =>
    this.projects[id].state === 'live' && (this.projects[id].n !== null || this.templates.size === 0);

  async snapshot() {
    const paths = PROJECTS.flatMap((id) => [
      { id, name: 'namespace', path: `/api/v1/namespaces/${this.s.namespace(id)}` },
      ...Object.entries(KINDS).map(([name, { path }]) => ({ id, name, path: this.s.pathOf(path, id) })),
    ]);
    return Promise.all(paths.map(async (each) => ({ ...each, live: await this.s.get(each.path) })));
  }

  /** Whatever happens to a pass, it deletes only what a rendered or deleted project no longer wants, and no claim. */
  async pass(disturb?: () => Promise<unknown>) {
    const listed = PROJECTS.filter((id) => ['live', 'archived'].includes(this.projects[id].state));
    this.s.config.projects = Object.fromEntries(
      listed.map((id) => [
        id,
        {
          archived: this.projects[id].state === 'archived',
          values: this.projects[id].n ? { n: this.projects[id].n } : {},
        },
      ]),
    );
    const before = await this.snapshot();
    await disturb?.();
    const totals = await this.s.sync({ allowMassDelete: true, now: Date.now() + ++this.passes * 3_600_000 });
    const after = await this.snapshot();
    for (const [index, { id, name, live, path }] of before.entries()) {
      const isUnwanted =
        this.projects[id].state === 'deleted' || (this.isRendered(id) && !this.templates.has(name as never));
      const mayGo = isUnwanted && name !== 'claim' && name !== 'namespace';
      if (live && !mayGo) expect(after[index]?.live?.metadata.uid, `${path} must stay`).toBe(live.metadata.uid);
    }
    return { totals, after };
  }
  passes = 0;

  async cleanPass() {
    this.s.services = {};
    const { totals, after } = await this.pass();
    const failing = PROJECTS.filter((id) => this.projects[id].state === 'live' && !this.isRendered(id));
    expect(totals.errors.map((error) => error.project ?? error.message)).toEqual(failing);
    for (const { id, name, live, path } of after) {
      const kind: Kind | undefined = KINDS[name as keyof typeof KINDS];
      if (!this.isRendered(id) && this.projects[id].state !== 'deleted') continue;
      if (!kind) expect(live !== undefined || !this.isRendered(id)).toBe(true);
      else if (this.isRendered(id) && this.templates.has(name as never)) {
        expect(live && kind.read(live), path).toBe(String(this.projects[id].n));
        expect(live?.metadata.labels).toHaveProperty(['kubestamp.dev/installation']);
        this.unlabelled.delete(path);
      } else if (name !== 'claim' && !this.unlabelled.has(path)) expect(live, `${path} must go`).toBeUndefined();
    }
  }

  async disturbedPass(chaos: ReturnType<typeof chaosFrom>, dies: boolean) {
    this.s.services = { chaos };
    await this.s.restart();
    await this.pass(async () => {
      if (dies) (await this.s.fleet()).ledgerOf('east').save = () => Promise.reject(new Error('killed'));
    });
    this.s.services = {};
    await this.s.restart();
  }

  async take(action: Loose, random: () => number) {
    const { s } = this;
    const kind: Kind = KINDS[action.name as keyof typeof KINDS];
    const path = kind && s.pathOf(kind.path, action.project);
    switch (action.do) {
      case 'toggle template':
        if (this.templates.delete(action.name)) return s.template(action.name);
        this.templates.add(action.name);
        return s.template(action.name, kind.template);
      case 'set value':
        return void Object.assign(this.projects[action.project], { n: action.n });
      case 'set project':
        return this.setProject(action.project, action.to);
      case 'edit':
        return cluster.api('PATCH', path, kind.tamper);
      case 'strip label':
        this.unlabelled.add(path);
        return cluster.api('PATCH', path, { metadata: { labels: null } });
      case 'delete':
        return action.name !== 'claim' && cluster.api('DELETE', path);
      case 'crash': {
        let writes = 0;
        return this.disturbedPass(
          (write) => (writes++ < action.after ? write() : Promise.reject(new Error('killed'))),
          true,
        );
      }
      case 'chaotic pass':
        return this.disturbedPass(chaosFrom('0.3', random), false);
      case 'lose state':
        for (const id of PROJECTS) if (this.projects[id].state === 'deleted') this.projects[id].state = 'absent';
        return s.loseState();
      default:
        return this.cleanPass();
    }
  }

  async setProject(id: string, state: string) {
    const { projects } = await this.s.fleet();
    const stored = await projects.get(id);
    this.projects[id].state = state;
    const deleted = state === 'deleted' ? { namespaces: false } : undefined;
    if (deleted || stored) {
      await projects.put(
        {
          id,
          origin: 'table',
          labels: {},
          values: {},
          domains: {},
          archived: true,
          deleted,
          version: versionAfter(stored),
        },
        'deleted',
      );
    }
  }
}

test('after any history, a clean pass makes the cluster equal the render, and nothing protected is gone', async () => {
  const history = fc.record({
    steps: fc.array(step, { minLength: 25, maxLength: 25 }),
    draws: fc.array(fc.nat(99), { minLength: 50, maxLength: 50 }),
  });
  await fc.assert(
    fc.asyncProperty(history, async ({ steps, draws }) => {
      const model = new Model();
      let drawn = 0;
      const random = () => (draws[drawn++ % draws.length] ?? 0) / 100;
      for (const name of ['app', 'quota', 'claim']) await model.take({ do: 'toggle template', name }, random);
      for (const action of steps) await model.take(action, random);
      await model.cleanPass();
      expect(await model.s.sync()).toMatchObject({ created: 0, updated: 0, repaired: 0, deleted: 0 });
    }),
    { seed: Number(process.env.SEED ?? SEED), numRuns: Number(process.env.RUNS ?? 8), endOnFailure: true },
  );
});
