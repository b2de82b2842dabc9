import { join } from 'node:path';
import { Client } from 'undici';
import { start } from '../scripts/local/process.ts';
import { waitFor } from '../scripts/local/wait.ts';
import { CLI, type Site } from './site.ts';

/** A request to the project API. */
export type Api = (method: string, path: string, body?: object) => Promise<Record<string, unknown>>;

const TOKEN = 'a-token-for-the-benchmark';

/** `kubestamp run` with its API, once it has made a pass over each of its clusters. */
export async function startRunner(site: Site, ...args: string[]): Promise<{ api: Api } & AsyncDisposable> {
  await site.write('token', TOKEN);
  const options = ['--listen', '127.0.0.1:0', '--api-token-file', join(site.folder, 'token'), ...args];
  const { child, output, finished } = start(process.execPath, [CLI, '-C', site.folder, 'run', ...options]);
  await using resources = new AsyncDisposableStack();
  resources.defer(async () => void (child.kill() && (await finished)));
  await waitFor('the first passes', () => {
    if (child.exitCode !== null) throw new Error(output.stderr);
    return output.stderr.split('pass complete').length > Object.keys(site.config.clusters ?? {}).length;
  });
  const portal = new Client(/listening on ([^"]+)/.exec(output.stderr)?.[1] ?? '');
  resources.defer(() => portal.close());
  const kept = resources.move();
  return {
    async api(method, path, body) {
      const headers = { authorization: `Bearer ${TOKEN}` };
      const reply = await portal.request({ method, path, headers, body: JSON.stringify(body) });
      return { ...JSON.parse(await reply.body.text()), status: reply.statusCode };
    },
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}
