import { isIPv6 } from 'node:net';
import * as z from 'zod';
import { valueAt } from '../../../base/json.ts';
import type { LiveObject } from '../../../kube/manifest.ts';
import { InvalidError, MissingError } from '../reasons.ts';

export type RegistrySpec = z.output<typeof registrySpec>;

const HOST = /^([\w.-]{1,253}|\[[\da-f:.]+\])(:\d{1,5})?$/i;

/** Reposure's command line writes "" for what was not given. */
const optionalName = z.string().optional();

export const registrySpec = z
  .object({
    type: z.literal('oci', 'must be oci'),
    direct: z
      .object({ host: z.string().trim().regex(HOST, 'must be HOST or HOST:PORT, with no scheme or path') })
      .optional(),
    indirect: z
      .object({ service: z.string().min(1), namespace: optionalName, port: z.int().min(1).max(65_535) })
      .optional(),
    authenticationSecret: optionalName,
    authenticationSecretDataKey: optionalName,
    authorizationSecret: optionalName,
  })
  .refine(({ direct, indirect }) => !direct !== !indirect, 'needs exactly one of direct and indirect');

/** A Service is named by its address, which is also how nodes, having no cluster DNS, pull from it. */
export function hostOf(
  { direct, indirect }: RegistrySpec,
  ownNamespace: string | undefined,
  findService: (namespace: string | undefined, name: string) => LiveObject | undefined,
): string {
  if (!indirect) return direct?.host ?? '';
  const namespace = indirect.namespace || ownNamespace;
  const name = `Service ${namespace}/${indirect.service}`;
  const service = findService(namespace, indirect.service);
  if (!service) throw new MissingError('ServiceNotFound', `there is no ${name}; create it, or correct spec.indirect`);
  const address = String(valueAt(service, 'spec', 'clusterIP') || 'None');
  if (address === 'None')
    throw new InvalidError('InvalidService', `${name} has no cluster IP; use spec.direct instead`);
  return `${isIPv6(address) ? `[${address}]` : address}:${indirect.port}`;
}
