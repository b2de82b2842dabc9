import { replaceWord } from '../../base/words.ts';
import type { FieldChange } from '../../engine/object/content.ts';
import type { Change } from '../../engine/result.ts';
import type { ClusterReport } from '../../fleet/reconcile.ts';
import { describe } from '../../kube/manifest.ts';
import { tenantOf } from '../../sources/profiles/owner-id.ts';

/** The same change to many tenants. `fields` are those of the first object. */
export interface ChangeGroup {
  action: Change['action'];
  note?: Change['note'];
  kind: string;
  count: number;
  fields: FieldChange[];
  objects: { cluster: string; owner: string; object: string }[];
}

const ORDER: Change['action'][] = ['deleted', 'released', 'repaired', 'drifted', 'updated', 'edited', 'created'];

/** What would be lost comes first. */
export function groupChanges(reports: ClusterReport[]): ChangeGroup[] {
  const changes = reports.flatMap(({ cluster, changes }) =>
    changes
      .map((change) => ({ ...change, cluster, title: describe(change.object) }))
      .sort((a, b) => (a.title < b.title ? -1 : 1)),
  );
  const groups = Map.groupBy(changes, likenessOf)
    .values()
    .flatMap((members): ChangeGroup[] =>
      members.slice(0, 1).map(({ action, note, object, fields = [] }) => ({
        action,
        note,
        kind: object.kind,
        count: members.length,
        fields,
        objects: members.map(({ cluster, owner, title }) => ({ cluster, owner, object: title })),
      })),
    );
  return [...groups].sort((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action));
}

/** Equal for changes that differ only in whose they are. */
function likenessOf({ action, note, object, fields, owner, cluster }: Change & { cluster: string }): string {
  const tenant = tenantOf(owner);
  const names = new Map([
    [cluster, '<cluster>'],
    [tenant?.domain, '<domain>'],
    [tenant?.project, '<project>'],
  ]);
  const anonymous = (text: string): string => {
    let result = text;
    for (const [name, role] of [...names].reverse()) if (name) result = replaceWord(result, name, role);
    return result;
  };
  const shape = JSON.stringify([object.metadata.name, fields], (_, value) =>
    typeof value === 'string' ? anonymous(value) : value,
  );
  return `${action} ${note} ${object.kind} ${shape}`;
}
