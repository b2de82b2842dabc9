import type * as z from 'zod';
import type { Config } from '../workspace/schema.ts';
import { fetchJson, StatusError, urlAt } from './http.ts';
import { clientSettings, grant, serverMetadata } from './replies.ts';

export type FlyteConfig = NonNullable<Config['flyte']>;

export interface Login {
  headers: Record<string, string>;
  /** In epoch milliseconds. */
  expires: number;
}

const DEFAULT_CLIENT = 'flytepropeller';
const EXPIRY_MARGIN_MS = 60_000;

/** OAuth client credentials, with what the workspace leaves out taken from Admin. */
export async function logIn(flyte: FlyteConfig, secret: string, signal: AbortSignal): Promise<Login> {
  const [url, settings] = await Promise.all([tokenUrlOf(flyte, signal), settingsOf(flyte, signal)]);
  const clientId = flyte.clientId ?? DEFAULT_CLIENT;
  const fields = {
    grant_type: 'client_credentials',
    scope: (flyte.scopes ?? (settings.scopes?.length ? settings.scopes : ['all'])).join(' '),
    ...(settings.audience && { audience: settings.audience }),
  };
  const ask = (headers: Login['headers'], more = {}): Promise<z.output<typeof grant>> =>
    fetchJson(grant, { url, headers, form: new URLSearchParams({ ...fields, ...more }), signal });

  // Some providers take the credentials only in the header, and others only in the form.
  const basic = btoa([clientId, secret].map(encodeURIComponent).join(':'));
  const { accessToken, expiresIn } = await ask({ authorization: `Basic ${basic}` })
    .catch((error) =>
      isRefusal(error) ? ask({}, { client_id: clientId, client_secret: secret }) : Promise.reject(error),
    )
    .catch((cause) => {
      if (!isRefusal(cause)) throw cause;
      const advice = 'check flyte.clientId, flyte.clientSecret and flyte.scopes';
      throw new Error(`cannot log in as ${clientId}: ${cause.message}; ${advice}`, { cause });
    });
  const bearer = `Bearer ${accessToken}`;
  const header = settings.authorizationMetadataKey?.toLowerCase() || 'flyte-authorization';
  return {
    headers: { authorization: bearer, [header]: bearer },
    expires: Date.now() + (expiresIn ?? 0) * 1000 - EXPIRY_MARGIN_MS,
  };
}

export function isRefusal(error: unknown): error is StatusError {
  return error instanceof StatusError && [400, 401, 403].includes(error.status);
}

async function tokenUrlOf({ endpoint, tokenUrl }: FlyteConfig, signal: AbortSignal): Promise<URL> {
  if (tokenUrl) return new URL(tokenUrl);
  const url = urlAt(endpoint, '/.well-known/oauth-authorization-server');
  const named = new URL((await fetchJson(serverMetadata, { url, signal })).tokenEndpoint);
  if (url.protocol === 'https:' && named.protocol !== 'https:') {
    throw new Error(`it names the token endpoint ${named.origin}, which is not encrypted; set flyte.tokenUrl`);
  }
  return named;
}

async function settingsOf({ endpoint }: FlyteConfig, signal: AbortSignal): Promise<z.output<typeof clientSettings>> {
  return fetchJson(clientSettings, { url: urlAt(endpoint, '/config/v1/flyte_client'), signal }).catch((error) => {
    // An ingress may not route this path.
    if (error instanceof StatusError && error.status < 500) return {};
    throw error;
  });
}
