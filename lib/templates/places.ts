/** The keys from a document's root to a node. ITEM stands for any index, and ANY_KEY for a key with a placeholder. */
export type Place = readonly string[];

export const ITEM = '[]';
export const ANY_KEY = '{}';

const TEXT_KEY = /^(apiVersion|apiGroup|kind|name|namespace|key|image|host|hostname|path|[a-z]\w*(Name|Path))$/;
const TEXT_MAPS = new Set(['labels', 'annotations', 'matchLabels', 'nodeSelector', 'selector', 'volumeAttributes']);
const TEXT_LISTS = new Set(['args', 'command', 'finalizers', 'hosts', 'resourceNames']);
const TEXT_PATHS = ['env.[].value', 'tolerations.[].value', 'httpHeaders.[].value', 'matchExpressions.[].values.[]'];
const TEXT_MAPS_BY_KIND = new Map([
  ['ConfigMap', ['data', 'binaryData']],
  ['Secret', ['data', 'stringData']],
  ['StorageClass', ['parameters']],
]);

/** Whether Kubernetes takes only a string at this place, in an object of this kind. */
export function holdsText(place: Place, kind = ''): boolean {
  const [parent = '', key = ''] = ['', '', ...place].slice(-2);
  if (key === ITEM ? TEXT_LISTS.has(parent) : TEXT_KEY.test(key) || isTextEntry(parent, key)) return true;
  if (place.length === 2 && TEXT_MAPS_BY_KIND.get(kind)?.includes(parent)) return true;
  const path = `.${place.join('.')}`;
  return TEXT_PATHS.some((ending) => path.endsWith(`.${ending}`));
}

/** A Service's selector is a map of labels, while a Deployment's holds matchLabels and matchExpressions. */
function isTextEntry(parent: string, key: string): boolean {
  return TEXT_MAPS.has(parent) && key !== 'matchLabels' && key !== 'matchExpressions';
}
