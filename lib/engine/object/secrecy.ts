import { messageOf } from '../../base/errors.ts';
import { fromPointer, isMap, type Json, type JsonMap, toPointer } from '../../base/json.ts';
import { KubeError } from '../../kube/errors.ts';
import { isSecret, type Manifest, type TypeRef } from '../../kube/manifest.ts';
import { MASK, type Redactor } from '../../kube/redactor.ts';
import { safeAccountOf, safeWarningOf } from '../../kube/refusal.ts';
import type { FieldChange } from './content.ts';
import { LABEL, MARK, SPEC_HASH } from './marks.ts';

const LONGEST_WARNING = 600;

/**
 * What may be shown of one object. If it holds or held a secret, that is only what is known to be safe: the server quotes
 * old values and escapes in its own way, so no search for the secret would find it.
 */
export class Secrecy {
  readonly #redactor: Redactor;
  readonly #hidesKeys: boolean;
  readonly #hidesValues: boolean;

  /** `isSensitive`: a reference goes or went into it, perhaps as a key. */
  constructor(type: TypeRef, isSensitive: boolean, redactor: Redactor) {
    this.#redactor = redactor;
    this.#hidesKeys = isSensitive;
    this.#hidesValues = isSensitive || isSecret(type);
  }

  message(error: unknown): string {
    if (!(this.#hidesValues && error instanceof KubeError)) return messageOf(error);
    return safeAccountOf(error, (field) => this.#redactor.maskField(field));
  }

  warning(text: string): string {
    return this.#hidesValues ? safeWarningOf(text) : this.#redactor.mask(text).slice(0, LONGEST_WARNING);
  }

  /** A path as the server spells it. */
  field(field: string): string {
    return this.#hidesValues ? this.#redactor.maskField(field) : field;
  }

  pointer(pointer: string): string {
    return this.#hidesKeys ? this.#redactor.maskPointer(pointer) : this.#redactor.mask(pointer);
  }

  changes(changes: FieldChange[]): FieldChange[] {
    return changes.map(({ path, before, after }) => ({
      path: this.pointer(path),
      before: this.#value(before),
      after: this.#value(after),
    }));
  }

  /** The object without its type, its name, our marks and what the server keeps. */
  content({ apiVersion: _, kind: __, status: ___, metadata, ...body }: Manifest): JsonMap {
    const { [LABEL]: _label, ...labels } = metadata.labels ?? {};
    const { [MARK]: _mark, [SPEC_HASH]: _hash, ...annotations } = metadata.annotations ?? {};
    const { finalizers, ownerReferences } = metadata;
    const given = Object.entries({ labels, annotations, finalizers, ownerReferences }).filter(
      ([, value]) => Object.keys(value ?? {}).length > 0,
    );
    return this.#tree({ ...(given.length > 0 && { metadata: Object.fromEntries(given) }), ...body }) as JsonMap;
  }

  #tree(value: Json | undefined): Json | undefined {
    if (Array.isArray(value)) return value.map((item) => this.#tree(item) ?? null);
    if (!isMap(value)) return this.#value(value);
    const keyFor = (key: string): string =>
      this.#hidesKeys ? fromPointer(this.pointer(toPointer([key]))).join('') : this.#redactor.mask(key);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [keyFor(key), this.#tree(item)]));
  }

  #value(value: Json | undefined): Json | undefined {
    if (value === undefined) return undefined;
    const text = JSON.stringify(value);
    return this.#hidesValues || this.#redactor.mask(text) !== text ? MASK : value;
  }
}
