import { WORK } from '../contenders/contender.ts';
import { KUBECTL } from '../contenders/kubectl.ts';
import { kubestamp } from '../contenders/kubestamp.ts';
import { BARE } from '../new-projects.ts';
import { formatted, type Results, type Unit } from '../results.ts';
import { counted, type Sizes } from '../sizes.ts';
import { HANDLERS, PASS } from '../suites/handlers.ts';
import { distantTitle, objectsOf, SMALL_TENANTS, shapesOf } from '../suites/peers.ts';
import { MEMORY, REPAIR, REQUEST, SCALE } from '../suites/scale.ts';
import { monthlyTotal } from './bill.ts';
import { table } from './table.ts';

type Target = [what: string, measured: number, bound: keyof typeof MEETS, goal: number, unit?: Unit];

const MEETS = {
  'at least': (measured: number, goal: number) => measured >= goal,
  'at most': (measured: number, goal: number) => measured <= goal,
  under: (measured: number, goal: number) => measured < goal,
};

/** Release 0.1.0 on the machine of docs/performance.md: its template change against one kubectl's, and its repair. */
const [EARLIER_CHANGE_SPEED, EARLIER_REPAIR_SECONDS] = [5.4, 0.226];

export function targetsOf(results: Results, sizes: Sizes): string {
  const targets = [...againstKubectl(results, sizes), ...atScale(results, sizes)];
  const rows = targets.map(([what, measured, bound, goal, unit = '×']) => {
    const verdict = MEETS[bound](measured, goal) ? 'met' : '**missed**';
    return [
      what,
      formatted(measured, unit),
      `${bound} ${formatted(goal, unit)}`,
      Number.isNaN(measured) ? '' : verdict,
    ];
  });
  return table(['Work', 'Measured', 'Target', ''], rows);
}

function againstKubectl(results: Results, sizes: Sizes): Target[] {
  const [large, small, distant] = [objectsOf(sizes.many), objectsOf(SMALL_TENANTS), distantTitle(sizes)];
  const speed = (section: string, work: string, peer: string, theirWork = work): number =>
    results.median(section, theirWork, peer) / results.median(section, work, kubestamp.name);
  const atSmall = (work: string, theirWork = work): number =>
    Math.min(...[KUBECTL.one, KUBECTL.split].map((peer) => speed(small, work, peer, theirWork)));
  const speeds: [string, number, number][] = [
    [`First sync, ${large}: speed against split kubectl`, speed(large, WORK.first, KUBECTL.split), 2],
    [
      "The next template change: speed against one kubectl, to be no less than 0.1.0's",
      speed(large, WORK.changed, KUBECTL.one),
      EARLIER_CHANGE_SPEED,
    ],
    [`First sync, ${distant}: speed against split kubectl`, speed(distant, WORK.first, KUBECTL.split), 3],
    ['Unchanged pass, whole process: speed against split kubectl', speed(large, WORK.unchanged, KUBECTL.split), 20],
    ['The same against one kubectl', speed(large, WORK.unchanged, KUBECTL.one), 30],
    [`${small}, first sync: speed against kubectl's apply`, atSmall(WORK.first), 1],
    [`${small}, unchanged pass: the same`, atSmall(WORK.unchanged), 1],
    [`${small}, plan: the same`, atSmall(WORK.plan, WORK.changed), 1],
    ...shapesOf(sizes).map(([title]): [string, number, number] => [
      `First sync, ${title}: speed against one kubectl`,
      speed(title, WORK.first, KUBECTL.one),
      2,
    ]),
  ];
  return speeds.map(([what, measured, goal]) => [what, measured, 'at least', goal]);
}

function atScale(results: Results, sizes: Sizes): Target[] {
  const [few, many, most] = [counted(sizes.few), counted(sizes.many), counted(sizes.most)];
  const inHandler = (work: string, size: string): number => results.median(HANDLERS, work, size);
  const inRun = (work: string, size: string): number => results.median(SCALE, work, size);
  const repair = (size: string): number => inRun(REPAIR, size);
  const clusters = Math.max(...sizes.clusters);
  return [
    ...[many, most].flatMap((size): Target[] => {
      const ratio = (work: string, base: string): number => inHandler(work, size) / inHandler(base, size);
      return [
        [
          `Unchanged pass, warm handler, ${size}: time against bare lists`,
          ratio(PASS.warm, PASS.lists),
          'at most',
          2.5,
        ],
        ["The same with every quota's status changing", ratio(PASS.busy, PASS.busyLists), 'at most', 2.5],
        [
          'In an environment that has not seen the cluster: time against the warm one',
          ratio(PASS.unseen, PASS.warm),
          'at most',
          1.5,
        ],
        ['Its DynamoDB read units', inHandler(PASS.unseenUnits, size), 'under', 15, ''],
      ];
    }),
    [
      `From drift to repair under \`run\`, among ${few}: half of 0.1.0's time`,
      repair(few),
      'at most',
      EARLIER_REPAIR_SECONDS / 2,
      's',
    ],
    [`Among ${most}: time against that among ${few}`, repair(most) / repair(few), 'at most', 2],
    ...[few, most].map((size): Target => {
      const what = `From a request to its objects under \`run\`, among ${size}: time against bare applies`;
      return [what, inRun(REQUEST, size) / inRun(BARE.applies, size), 'at most', 2];
    }),
    [`Peak memory, ${most}: command line`, results.median(SCALE, MEMORY, most), 'at most', 300, 'MB'],
    [`Peak memory, ${most}: handler, with Lambda's flags`, inHandler(MEMORY, most), 'at most', 300, 'MB'],
    [
      `Each of ${counted(clusters, 'idle cluster')} of ${many}, a month`,
      monthlyTotal(results, sizes, clusters) / clusters,
      'at most',
      1,
      '$',
    ],
  ];
}
