import { gunzipSync } from 'node:zlib';
import type { Files } from '../../../workspace/files.ts';

/** What a chart may depend on beside its values, judged by its text. Each errs towards yes. */
export interface Traits {
  random: boolean;
  namespace: boolean;
  version: boolean;
  /** The APIs that it asks for by name, or `all` if it may look at any. */
  apis: string[] | 'all';
}

const RANDOM = /\b(rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|htpasswd|bcrypt|encryptAES|shuffle)\b/;
const NAMESPACE = /\.Namespace\b|"Namespace"|[."]Release\b(?!\.\w)/;
/** As in `with .Capabilities`, after which anything in it may be read. */
const WHOLE_CAPABILITIES = /[."]Capabilities\b(?!\.\w)/;
const API_USE = /\bAPIVersions\b(?:\.Has\s+"([\w./-]+)")?/g;
/** People's reading matter, of which Helm makes no object. */
const PROSE = /(^|\/)(NOTES\.txt|README\.md)$/;
const TAR_BLOCK = 512;
const MAX_UNPACKED_BYTES = 100 * 2 ** 20;

/** `text` includes the values, since `tpl` runs those as templates. */
export function traitsOf(text: string): Traits {
  const whole = WHOLE_CAPABILITIES.test(text);
  const named = Array.from(text.matchAll(API_USE), ([, api]) => api);
  const apis = named.filter((api) => api !== undefined);
  return {
    random: RANDOM.test(text),
    namespace: NAMESPACE.test(text),
    version: whole || /\bKubeVersion\b|^\W*kubeVersion\b/m.test(text),
    apis: whole || apis.length < named.length ? 'all' : apis,
  };
}

export function joinTraits(a: Traits, b: Traits): Traits {
  return {
    random: a.random || b.random,
    namespace: a.namespace || b.namespace,
    version: a.version || b.version,
    apis: a.apis === 'all' || b.apis === 'all' ? 'all' : [...a.apis, ...b.apis],
  };
}

/** The text of a chart and its subcharts, packed or not. */
export function chartText(files: Files): string {
  return Array.from(files, ([path, bytes]) => fileText(path, Buffer.from(bytes))).join('\n');
}

function fileText(path: string, bytes: Buffer): string {
  if (PROSE.test(path)) return '';
  if (!/\.(tgz|tar\.gz)$/.test(path)) return bytes.toString();
  try {
    return tarText(gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED_BYTES }));
  } catch (cause) {
    throw new Error(`${path}: not a chart archive of at most 100 MiB; make it with "helm package"`, { cause });
  }
}

function tarText(tar: Buffer): string {
  const texts: string[] = [];
  for (let at = 0; tar[at]; ) {
    const field = (start: number, end: number): string =>
      tar.toString('utf8', at + start, at + end).replace(/\0.*/s, '');
    const size = Math.max(0, Number.parseInt(field(124, 136), 8));
    texts.push(fileText(field(0, 100), tar.subarray(at + TAR_BLOCK, at + TAR_BLOCK + size)));
    at += TAR_BLOCK * (1 + Math.ceil(size / TAR_BLOCK));
  }
  return texts.join('\n');
}
