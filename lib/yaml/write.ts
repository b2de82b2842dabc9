import { DUMP_SCHEMA, defineScalarTag, dump, NOT_RESOLVED } from 'js-yaml';
import type { ExactNumber } from '../base/json.ts';
import { spelledValue } from './dialect.ts';

/** Stands for all that kubectl reads as other than text, so that a string which looks like it is quoted. */
const kubectlScalar = defineScalarTag('!kubectl', {
  implicit: true,
  resolve: (text) => (typeof spelledValue(text) === 'string' ? NOT_RESOLVED : spelledValue(text)),
  identify: () => false,
});

const integer = DUMP_SCHEMA.lookupScalarTag('tag:yaml.org,2002:int');
const exactInteger = integer && {
  ...integer,
  identify: (value: unknown) => JSON.isRawJSON(value) || integer.identify(value),
  represent: (value: ExactNumber | number) => JSON.stringify(value),
};

const SCHEMA = DUMP_SCHEMA.withTags(exactInteger ?? [], kubectlScalar);

/** YAML that kubectl reads back as the same value. */
export function toYaml(value: unknown): string {
  return dump(value, { schema: SCHEMA, noRefs: true, lineWidth: -1, skipInvalid: true });
}
