import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { InputError, messageOf } from '../base/errors.ts';
import { eksLoginOf } from './eks-login.ts';
import type { KubeContext } from './kubeconfig.ts';

export type Headers = Record<string, string | string[]>;

/** All that it takes to reach one API server. */
export interface Access {
  server: URL;
  proxy?: string;
  compress: boolean;
  tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;
  headers: Headers;
  /** When the credentials must be made again, in epoch milliseconds. */
  expires: number;
}

/** Well inside the 15 minutes of an EKS token. */
const TOKEN_LIFE_MS = 10 * 60_000;

const LOCAL_FIELDS = ['tokenFile', 'token-file', 'client-certificate', 'client-key', 'auth-provider'] as const;

/** For a kubeconfig from Secrets Manager, which may neither run a command nor read a file. */
export async function storedAccess(context: KubeContext, place: string): Promise<Access> {
  const { cluster, user } = context;
  const eks = user.exec ? eksLoginOf(user.exec, cluster.server) : undefined;
  const refused = [
    ...LOCAL_FIELDS.filter((field) => user[field]),
    ...(cluster['certificate-authority'] ? ['certificate-authority'] : []),
    ...(user.exec && !eks ? ['exec'] : []),
  ];
  if (refused.length > 0) {
    throw new InputError(
      `${place} uses ${refused.join(' and ')}, but a stored kubeconfig may not read a file or run a command; ` +
        'store a self-contained one with "kubestamp cluster add"',
    );
  }
  if (!eks) return accessOf(context);
  const { signEksToken } = await import('./eks-token.ts');
  return accessOf({ cluster, user: { ...user, token: await signEksToken(eks) } }, Date.now() + TOKEN_LIFE_MS);
}

/** For the user's own file, which may do all that it may for kubectl. Its paths are relative to `directory`. */
export async function localAccess(context: KubeContext, directory: string): Promise<Access> {
  const { cluster, user } = await inlineFiles(context, directory);
  if (!user.exec && !user['auth-provider']) return accessOf({ cluster, user });
  const { pluginCredentials } = await import('./login-plugin.ts');
  const credentials = await pluginCredentials({ cluster, user }, directory);
  return accessOf({ cluster, user: { ...user, ...credentials } }, Date.now() + TOKEN_LIFE_MS);
}

/** Replaces each path with what the file holds. */
export async function inlineFiles({ cluster, user }: KubeContext, directory: string): Promise<KubeContext> {
  const read = async (path: string | null | undefined, encoding: BufferEncoding): Promise<string | undefined> => {
    if (!path) return undefined;
    return readFile(resolve(directory, path), encoding).catch((error) => {
      throw new InputError(`the kubeconfig names a file that cannot be read: ${messageOf(error)}`);
    });
  };
  const { 'certificate-authority': authority, ...server } = cluster;
  const { tokenFile, 'token-file': tokenPath, 'client-certificate': certificate, 'client-key': key, ...login } = user;
  return {
    cluster: {
      ...server,
      'certificate-authority-data': server['certificate-authority-data'] || (await read(authority, 'base64')),
    },
    user: {
      ...login,
      token: (await read(tokenFile || tokenPath, 'utf8')) ?? login.token,
      'client-certificate-data': login['client-certificate-data'] || (await read(certificate, 'base64')),
      'client-key-data': login['client-key-data'] || (await read(key, 'base64')),
    },
  };
}

function accessOf({ cluster, user }: KubeContext, expires = Number.POSITIVE_INFINITY): Access {
  const pem = (data?: string | null): string | undefined => (data ? Buffer.from(data, 'base64').toString() : undefined);
  const basic = Buffer.from(`${user.username}:${user.password}`).toString('base64');
  return {
    server: new URL(cluster.server),
    proxy: cluster['proxy-url'] || undefined,
    compress: !cluster['disable-compression'],
    tls: {
      ca: pem(cluster['certificate-authority-data']),
      cert: pem(user['client-certificate-data']),
      key: pem(user['client-key-data']),
      servername: cluster['tls-server-name'] || undefined,
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    },
    headers: {
      ...(user.username && { authorization: `Basic ${basic}` }),
      ...(user.token && { authorization: `Bearer ${user.token.trim()}` }),
      ...(user.as && { 'impersonate-user': user.as, 'impersonate-group': user['as-groups'] }),
    },
    expires,
  };
}
