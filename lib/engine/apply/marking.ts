import { familyOf, type Provenance } from '../../state/summary.ts';
import type { Context } from '../context.ts';
import type { DesiredObject } from '../desired/render.ts';
import type { ResolvedObject } from '../desired/resolve.ts';
import { isDefaultAccount, runsOnce } from '../object/kinds.ts';
import { type Hold, isMarkedBy, MARK_FORMAT, type Mark, specHashOf } from '../object/marks.ts';

export interface MarkFacts extends Pick<Context, 'identity' | 'cluster'> {
  /** The owners of which the pass knows what they want. */
  rendered: ReadonlySet<string>;
  /** All owners, rendered or not, unless the pass knows only a few. */
  owners?: ReadonlySet<string>;
  hold: Hold;
}

/** The mark that an object should carry. `present` is the one that it has: empty if none, and absent for a creation. */
export function markFor(
  { desired, agreeing, dissenters, recorded }: ResolvedObject,
  facts: MarkFacts,
  provenance: Provenance,
  present?: Partial<Mark>,
): Mark {
  const { identity, cluster, rendered, hold } = facts;
  const { manifest, step } = desired;
  // An owner that is archived, failing or outvoted still has a stake, and after a loss of state only the mark shows it.
  const hasStake = present?.owner && (!rendered.has(present.owner) || dissenters?.includes(present.owner));
  const holder = hasStake && !(recorded && isInvented(present.owner ?? '', desired, facts)) ? present : undefined;
  const keepsOldValues = step.mode === 'once' || desired.ignored.length > 0;
  return {
    format: MARK_FORMAT,
    installation: identity.installation,
    stack: identity.stack,
    provenance,
    cluster,
    owner: holder?.owner ?? desired.run.owner.id,
    profile: holder?.profile ?? step.profile,
    exclusive: holder?.exclusive ?? desired.claim?.use === 'exclusive',
    sensitive:
      agreeing.some(({ sensitive }) => sensitive) ||
      (keepsOldValues && present !== undefined && Boolean(present.sensitive || recorded?.sensitive)),
    flyte: present?.flyte ?? false,
    isCopy:
      provenance === 'adopted' &&
      !isDefaultAccount(manifest) &&
      [present?.provenance === 'created', present?.isCopy, recorded?.origin === 'created', recorded?.isCopy].includes(
        true,
      ),
    provisional: present ? present.provisional === true && hold !== 'off' : hold === 'on',
    specHash: present ? present.specHash : runsOnce(manifest) ? specHashOf(manifest) : undefined,
  };
}

/** In report mode any mark of ours will do, since none can be written. */
export function hasCurrentMark(resolved: ResolvedObject, facts: MarkFacts, mark: Mark | undefined): boolean {
  if (!mark || resolved.desired.step.mode === 'report') return mark !== undefined;
  const due = markFor(resolved, facts, mark.provenance, mark);
  const fields = ['owner', 'profile', 'cluster', 'exclusive', 'sensitive', 'isCopy', 'provisional'] as const;
  return fields.every((field) => due[field] === mark[field]) && isMarkedBy(mark, facts.identity);
}

/** A tenant can name anyone in the marks in its own namespace, where no absent project has any business. */
function isInvented(owner: string, { run, manifest }: DesiredObject, { owners }: MarkFacts): boolean {
  if (!owners || owners.has(owner) || familyOf(owner) === familyOf(run.owner.id)) return false;
  const { namespaces = [] } = run.rendering ?? {};
  return namespaces.some(({ name, use }) => use === 'exclusive' && name === manifest.metadata.namespace);
}
