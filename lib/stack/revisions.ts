import { gunzipSync, gzipSync } from 'node:zlib';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { LRUCache } from 'lru-cache';
import { CLIENT_OPTIONS } from '../aws/client-options.ts';
import { NewerFormatError } from '../base/errors.ts';
import type { Revisions } from '../fleet/services.ts';
import { openWorkspace, type Workspace } from '../workspace/load.ts';

interface StoredRevision {
  format: number;
  /** Base64 by path. */
  files: [string, string][];
}

const FORMAT = 1;

/** Published workspaces in S3. Each is named by its digest, so it never changes and is read once. */
export function revisionsIn(Bucket: string): Revisions {
  const client = new S3Client(CLIENT_OPTIONS);
  const keyOf = (revision: string): string => `revisions/${revision}.json.gz`;

  async function fetch(revision: string): Promise<Workspace> {
    const { Body } = await client.send(new GetObjectCommand({ Bucket, Key: keyOf(revision) }));
    const stored: StoredRevision = JSON.parse(gunzipSync((await Body?.transformToByteArray()) ?? '').toString());
    if (stored.format > FORMAT) throw new NewerFormatError(`revision ${revision}`, stored.format, FORMAT);
    const workspace = openWorkspace(new Map(stored.files.map(([path, data]) => [path, Buffer.from(data, 'base64')])));
    if (workspace.digest !== revision) throw new Error(`revision ${revision} is damaged; publish it again`);
    return workspace;
  }

  const cache = new LRUCache({ max: 4, ignoreFetchAbort: true, fetchMethod: fetch });
  return {
    get: (revision) => cache.forceFetch(revision),
    async put({ files, digest }) {
      const stored: StoredRevision = {
        format: FORMAT,
        files: [...files].map(([path, bytes]) => [path, Buffer.from(bytes).toString('base64')]),
      };
      await client.send(new PutObjectCommand({ Bucket, Key: keyOf(digest), Body: gzipSync(JSON.stringify(stored)) }));
    },
  };
}
