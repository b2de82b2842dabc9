import { InputError } from '../base/errors.ts';
import { referencesIn } from '../workspace/references.ts';
import { CONFIG_FILE, type Config } from '../workspace/schema.ts';
import type { Stack } from './services.ts';

/** Throws unless the functions' roles let them read every secret that the workspace names. */
export function checkSecretNames(config: Config, stack: Stack): void {
  const problems = referencesIn(config).flatMap(({ place, reference }) => {
    const refusal = 'secret' in reference && refusalOfSecret(reference.secret, stack);
    return refusal ? [`${CONFIG_FILE}: ${place}: ${refusal}`] : [];
  });
  if (problems.length > 0) throw new InputError(problems.join('\n'));
}

/** Why the functions may not read the secret of this name or ARN, if they may not. */
export function refusalOfSecret(id: string, { stage, secretPrefix }: Stack): string | undefined {
  const name = id.replace(/^arn:.*?:secret:/, '');
  if (name.startsWith(secretPrefix)) return undefined;
  return (
    `the functions of ${stage} can read only secrets whose names start with ${secretPrefix}; ` +
    `store ${name} as ${secretPrefix}${name}, or deploy with another --secret-prefix`
  );
}
