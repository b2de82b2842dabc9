import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { CLIENT_OPTIONS } from '../aws/client-options.ts';
import type { RevisionStore } from '../state/revisions.ts';

export function revisionsInBucket(Bucket: string): RevisionStore {
  const client = new S3Client(CLIENT_OPTIONS);
  const keyOf = (revision: string): string => `revisions/${revision}.json.gz`;
  return {
    async get(revision) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket, Key: keyOf(revision) }));
      return Body?.transformToByteArray();
    },
    async put(revision, Body) {
      await client.send(new PutObjectCommand({ Bucket, Key: keyOf(revision), Body }));
    },
  };
}
