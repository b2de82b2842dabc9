import { isMap, valueAt } from '../../base/json.ts';
import { once } from '../../base/memo.ts';
import { type LiveObject, outlineOf } from '../../kube/manifest.ts';
import { bytesOf, LIMITS, sizeText, tooLarge } from './limits.ts';
import { InvalidError } from './reasons.ts';
import { CONDITION_ANNOTATION } from './report.ts';

/** `resource` has only as much as it takes to tell its author. */
export interface Refusal {
  resource: LiveObject;
  error: InvalidError;
}

/** What one namespace has declared. */
interface Share {
  count: number;
  bytes: number;
  served: LiveObject[];
  oversized: LiveObject[];
  /** They do not count, or a finalizer that we are to remove could keep a namespace over its limit. */
  terminating: LiveObject[];
  newest: LiveObject[];
}

/** In a namespace that is refused, so many resources are told. Telling any number would slow the pass. */
const MOST_TOLD = 20;

/** Takes resources one by one as they are listed, and holds only those within the limits. */
export class Intake {
  readonly #shares = new Map<string | undefined, Share>();

  take(listed: LiveObject): undefined {
    const share = once(this.#shares, listed.metadata.namespace, () => ({
      count: 0,
      bytes: 0,
      served: [],
      oversized: [],
      terminating: [],
      newest: [],
    }));
    const brief = briefOf(listed);
    if (listed.metadata.deletionTimestamp) {
      if (share.terminating.length < LIMITS.resourcesInNamespace) share.terminating.push(terminatingOf(listed));
      return;
    }
    const declared = declaredIn(listed);
    const bytes = bytesOf(declared);
    share.count++;
    if (bytes > LIMITS.resource) share.oversized.push(brief);
    else {
      const annotations = { ...declared.metadata.annotations, ...brief.metadata.annotations };
      share.bytes += bytes;
      share.served.push({ ...declared, metadata: { ...declared.metadata, annotations }, status: brief.status });
    }
    // Serving the first so many would let each new batch push out the last, whose children stay on record.
    if (isOverfull(share)) [share.served, share.oversized] = [[], []];
    if (share.newest.push(brief) > 2 * MOST_TOLD) share.newest = newestOf(share.newest);
  }

  get served(): LiveObject[] {
    return [...this.#shares.values()].flatMap(({ served, terminating }) => [...served, ...terminating]);
  }

  get refused(): Refusal[] {
    return [...this.#shares.values()].flatMap((share) =>
      isOverfull(share)
        ? newestOf(share.newest).map((resource) => ({ resource, error: tooMany(resource) }))
        : share.oversized.map((resource) => ({
            resource,
            error: tooLarge(`this ${resource.kind}`, LIMITS.resource, 'shorten its spec, labels and annotations'),
          })),
    );
  }

  isOverfull(namespace: string | undefined): boolean {
    const share = this.#shares.get(namespace);
    return share !== undefined && isOverfull(share);
  }
}

function isOverfull({ count, bytes }: Share): boolean {
  return count > LIMITS.resourcesInNamespace || bytes > LIMITS.bytesInNamespace;
}

function tooMany({ kind }: LiveObject): InvalidError {
  const limit = `${LIMITS.resourcesInNamespace} resources of the kind ${kind}, or ${sizeText(LIMITS.bytesInNamespace)} of them`;
  return new InvalidError(
    'TooMany',
    `this namespace has more than ${limit}, so none is served; delete or shorten some`,
  );
}

function newestOf(resources: LiveObject[]): LiveObject[] {
  const orderOf = ({ metadata }: LiveObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return resources.sort((a, b) => (orderOf(a) < orderOf(b) ? 1 : -1)).slice(0, MOST_TOLD);
}

/** What its author wrote. What we write about it must not move it across a limit. */
function declaredIn({ apiVersion, kind, metadata, spec }: LiveObject): LiveObject {
  const { [CONDITION_ANNOTATION]: _, ...annotations } = metadata.annotations ?? {};
  return { apiVersion, kind, metadata: { ...metadata, annotations, managedFields: undefined }, spec };
}

/** Its identity, and what we last told it. */
function briefOf(resource: LiveObject): LiveObject {
  const brief = outlineOf(resource);
  const fits = (value: LiveObject[string]): boolean => bytesOf(value) <= LIMITS.status;
  const told = resource.metadata.annotations?.[CONDITION_ANNOTATION];
  if (told && fits(told)) brief.metadata.annotations = { [CONDITION_ANNOTATION]: told };
  if (fits(resource.status)) return { ...brief, status: resource.status };
  const conditions = [valueAt(resource, 'status', 'conditions')].flat();
  const ready = conditions.find((each) => isMap(each) && each.type === 'Ready');
  return { ...brief, status: { conditions: ready && fits(ready) ? [ready] : [] } };
}

/** All that is left to do for it is to let it go. */
function terminatingOf(resource: LiveObject): LiveObject {
  const outline = outlineOf(resource);
  const forms = [
    declaredIn(resource),
    { ...outline, metadata: { ...outline.metadata, finalizers: resource.metadata.finalizers } },
  ];
  return forms.find((form) => bytesOf(form) <= LIMITS.status) ?? outline;
}
