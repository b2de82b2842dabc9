import { hash } from 'node:crypto';
import { keyOf, type LiveObject, type Manifest } from '../../kube/manifest.ts';
import type { Origin } from '../../state/summary.ts';

export const LABEL = 'kubestamp.dev/installation';
export const MARK = 'kubestamp.dev/mark';
export const MARK_FORMAT = 1;

/** Who is writing. */
export interface Identity {
  installation: string;
  /** The deployed stack's stage. Embedded state has none. */
  stack?: string;
}

/** What an object says about itself, so that the cluster alone tells whose it is when the ledger is lost. */
export interface Mark extends Identity {
  format: number;
  origin: Origin;
  /** The workspace's name for the cluster when the object became ours. Two names may stand for one API server. */
  cluster: string;
  owner: string;
  profile: string;
  /** Holds a value from a secret. */
  sensitive: boolean;
  /** A namespace that no other family may have. */
  exclusive: boolean;
  /** Taken over from Flyte's controller. */
  flyte: boolean;
  /** A policy that we created and that someone replaced with a copy. It is no longer ours to delete, but stays closed. */
  closed: boolean;
}

const FLAGS = ['sensitive', 'exclusive', 'flyte', 'closed'] as const;
const SPELLING =
  /^v=1 (created|adopted)-by=(\S+)(?: stack=(\S+))? cluster=(\S+) owner=(\S+) profile=(\S+)([ a-z]*) seal=(\w+)$/;

export function fieldManagerOf({ installation }: Identity): string {
  return `kubestamp-${installation}`;
}

export function selectorOf({ installation }: Identity): string {
  return `${LABEL}=${installation}`;
}

export function withMark(manifest: Manifest, mark: Mark): Manifest {
  const { labels, annotations } = manifest.metadata;
  const text = [
    `v=${mark.format}`,
    `${mark.origin}-by=${mark.installation}`,
    ...(mark.stack ? [`stack=${mark.stack}`] : []),
    `cluster=${mark.cluster}`,
    `owner=${mark.owner}`,
    `profile=${mark.profile}`,
    ...FLAGS.filter((flag) => mark[flag]),
    `seal=${sealOf(mark.installation, keyOf(manifest))}`,
  ].join(' ');
  const marks = { labels: { ...labels, [LABEL]: mark.installation }, annotations: { ...annotations, [MARK]: text } };
  return { ...manifest, metadata: { ...manifest.metadata, ...marks } };
}

/** Nothing if the object has no mark, or one that was copied from another object. */
export function markOf(object: LiveObject): Mark | undefined {
  const text = object.metadata.annotations?.[MARK];
  if (!text) return undefined;
  const [, origin, installation = '', stack, cluster = '', owner = '', profile = '', flags = '', seal] =
    SPELLING.exec(text) ?? [];
  const format = Number.parseInt(text.slice('v='.length), 10);
  if (!(format > MARK_FORMAT) && seal !== sealOf(installation, keyOf(object))) return undefined;
  return {
    format,
    installation,
    stack,
    origin: origin === 'created' ? origin : 'adopted',
    cluster,
    owner,
    profile,
    sensitive: flags.includes('sensitive'),
    exclusive: flags.includes('exclusive'),
    flyte: flags.includes('flyte'),
    closed: flags.includes('closed'),
  };
}

export function isMarkedBy(mark: Mark, identity: Identity): boolean {
  return mark.format === MARK_FORMAT && mark.installation === identity.installation && mark.stack === identity.stack;
}

/** Not keyed: it must outlive the state, and it guards against copies, not against those who may write the object. */
function sealOf(installation: string, key: string): string {
  return hash('sha256', `${installation} ${key}`).slice(0, 16);
}
