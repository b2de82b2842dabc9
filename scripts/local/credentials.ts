import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { outputOf } from './process.ts';
import { LOOPBACK } from './server.ts';

const ADMINS = ['admin', 'controller-manager'] as const;
const UNPRIVILEGED = ['alice', 'bob', 'carol'] as const;

/** alice, bob and carol may do nothing until a role is bound to them. `certificate-admin` has no token. */
export type User = (typeof ADMINS)[number] | (typeof UNPRIVILEGED)[number] | 'certificate-admin';

export interface Credentials {
  serverFlags: string[];
  ca: string;
  tokenFor(user: User): string;
  kubeconfigFor(user: User, server: string): string;
}

/** Writes what an API server needs to identify itself and its users. */
export async function createCredentials(folder: string): Promise<Credentials> {
  const [serving, client] = await Promise.all([
    selfSigned(join(folder, 'serving'), '/CN=kube-apiserver', `IP:${LOOPBACK},DNS:localhost,DNS:kubernetes`),
    selfSigned(join(folder, 'client'), '/CN=certificate-admin/O=system:masters', 'DNS:certificate-admin'),
  ]);
  const salt = randomUUID();
  const tokenFor = (user: User): string => `${user}-${salt}`;
  const tokenFile = join(folder, 'tokens.csv');
  const tokenRows = [
    ...ADMINS.map((user) => `${tokenFor(user)},${user},${user},system:masters`),
    ...UNPRIVILEGED.map((user) => `${tokenFor(user)},${user},${user}`),
  ];
  await writeFile(tokenFile, tokenRows.join('\n'));
  const certificateLogin = { 'client-certificate-data': btoa(client.cert), 'client-key-data': btoa(client.key) };

  return {
    serverFlags: [
      `--tls-cert-file=${serving.certFile}`,
      `--tls-private-key-file=${serving.keyFile}`,
      `--client-ca-file=${client.certFile}`,
      `--token-auth-file=${tokenFile}`,
      `--service-account-key-file=${serving.keyFile}`,
      `--service-account-signing-key-file=${serving.keyFile}`,
    ],
    ca: serving.cert,
    tokenFor,
    kubeconfigFor: (user, server) =>
      dump(
        {
          apiVersion: 'v1',
          kind: 'Config',
          'current-context': 'local',
          contexts: [{ name: 'local', context: { cluster: 'local', user } }],
          clusters: [{ name: 'local', cluster: { server, 'certificate-authority-data': btoa(serving.cert) } }],
          users: [{ name: user, user: user === 'certificate-admin' ? certificateLogin : { token: tokenFor(user) } }],
        },
        { lineWidth: -1 },
      ),
  };
}

type KeyPair = Record<'cert' | 'key' | 'certFile' | 'keyFile', string>;

export async function selfSigned(stem: string, subject: string, names: string): Promise<KeyPair> {
  const [certFile, keyFile] = [`${stem}.crt`, `${stem}.key`];
  await outputOf('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '30'],
    ...['-subj', subject, '-addext', `subjectAltName=${names}`, '-out', certFile, '-keyout', keyFile],
  ]);
  return { certFile, keyFile, cert: await readFile(certFile, 'utf8'), key: await readFile(keyFile, 'utf8') };
}
