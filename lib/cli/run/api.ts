import type { IncomingMessage, ServerResponse } from 'node:http';
import { type ApiHost, serveApi } from '../../fleet/api/api.ts';
import { type ApiReply, HttpError, problemOf } from '../../fleet/api/http.ts';
import { isAuthorized, readTokens } from './api-token.ts';

export type ApiListener = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** The project API, for those who have a token that is in the file at that moment. */
export function apiListener(host: Omit<ApiHost, 'authentication'>, tokenFile: string): ApiListener {
  const { observer } = host;
  if (readTokens(tokenFile).some(({ length }) => length < 16))
    observer.log('WARN', `${tokenFile} holds a token that is short enough to guess; try "openssl rand -hex 32"`);

  async function replyTo(request: IncomingMessage, gone: AbortSignal): Promise<ApiReply> {
    const { method = '', url = '', headers, socket } = request;
    if (!isAuthorized(headers.authorization, readTokens(tokenFile)))
      throw new HttpError(401, 'send the token as "Authorization: Bearer TOKEN"', { 'www-authenticate': 'Bearer' });
    const body = request.iterator({ destroyOnReturn: false });
    const signal = AbortSignal.any([host.signal, gone]);
    const caller = `token from ${socket.remoteAddress}`;
    return serveApi({ ...host, authentication: 'bearer', signal }, { method, url, headers, body, caller });
  }

  return async (request, response) => {
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    const { status, headers, body } = await replyTo(request, gone.signal).catch((error) => problemOf(error, observer));
    // What is left of a refused body is thrown away, or its sender might never get to read the reply.
    request.resume();
    response.writeHead(status, { ...headers, 'x-content-type-options': 'nosniff' }).end(body);
  };
}
