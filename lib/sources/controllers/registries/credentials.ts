import { isMap, type Json, valueAt } from '../../../base/json.ts';
import type { LiveObject } from '../../../kube/manifest.ts';
import { bytesOf, LIMITS, tooLarge } from '../limits.ts';
import { InvalidError } from '../reasons.ts';
import { textIn } from './secrets.ts';

export type Credentials = Partial<Record<'username' | 'password' | 'token', string>>;

const TOKEN = 'kubernetes.io/service-account-token';
const DOCKER_CONFIG = 'kubernetes.io/dockerconfigjson';
const OLD_DOCKER_CONFIG = 'kubernetes.io/dockercfg';

/** What the Secret has for this host, and for no other. No error quotes its data. */
export function credentialsIn(secret: LiveObject, host: string): Credentials {
  const credentials = decoded(secret, host);
  if (bytesOf(credentials) <= LIMITS.credentials) return credentials;
  throw tooLarge(`the login in Secret "${secret.metadata.name}"`, LIMITS.credentials, 'use a shorter one');
}

function decoded(secret: LiveObject, host: string): Credentials {
  switch (secret.type) {
    case TOKEN:
      return { token: textIn(secret, 'token') };
    case DOCKER_CONFIG:
      return loginFor(host, valueAt(jsonIn(secret, '.dockerconfigjson'), 'auths'), secret);
    case OLD_DOCKER_CONFIG:
      return loginFor(host, jsonIn(secret, '.dockercfg'), secret);
    default:
      throw invalid(secret, `has the type ${secret.type}; use ${DOCKER_CONFIG}, ${OLD_DOCKER_CONFIG} or ${TOKEN}`);
  }
}

function loginFor(host: string, logins: Json | undefined, secret: LiveObject): Credentials {
  // `docker login` may save the host as a URL, and the login only as `auth`.
  const urlKey = Object.keys(isMap(logins) ? logins : {}).find((key) => /^https?:\/\/([^/]+)/.exec(key)?.[1] === host);
  const login = valueAt(logins, host) ?? valueAt(logins, urlKey ?? host);
  const field = (key: string): string => String(valueAt(login, key) ?? '');
  const [user, ...rest] = Buffer.from(field('auth'), 'base64').toString().split(':');
  const username = field('username') || user;
  const password = field('password') || rest.join(':');
  if (!password) throw invalid(secret, `has no login for ${host}; add one under exactly that host`);
  return username ? { username, password } : { password };
}

function jsonIn(secret: LiveObject, key: string): Json {
  const text = textIn(secret, key);
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the text.
    throw invalid(secret, `does not hold JSON under the key "${key}"`);
  }
}

function invalid({ metadata }: LiveObject, complaint: string): InvalidError {
  return new InvalidError('InvalidSecret', `Secret "${metadata.name}" ${complaint}`);
}
