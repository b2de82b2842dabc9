import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { KubeError } from '../../kube/errors.ts';
import { isSecret, type TypeRef } from '../../kube/manifest.ts';
import { MASK, type Redactor } from '../../kube/redactor.ts';
import { safeAccountOf } from '../../kube/refusal.ts';
import type { FieldChange } from './content.ts';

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

  /** A path as the server spells it. */
  field(field: string): string {
    return this.#hidesValues ? this.#redactor.maskField(field) : field;
  }

  pointer(pointer: string): string {
    return this.#hidesKeys ? this.#redactor.maskPointer(pointer) : this.#redactor.mask(pointer);
  }

  changes(changes: FieldChange[]): FieldChange[] {
    const hide = (value: Json | undefined): Json | undefined => {
      if (value === undefined) return undefined;
      const text = JSON.stringify(value);
      return this.#hidesValues || this.#redactor.mask(text) !== text ? MASK : value;
    };
    return changes.map(({ path, before, after }) => ({
      path: this.pointer(path),
      before: hide(before),
      after: hide(after),
    }));
  }
}
