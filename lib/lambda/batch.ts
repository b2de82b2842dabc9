import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { observeError } from '../fleet/telemetry/observer.ts';
import type { Invocation } from './invocation.ts';

/** Handles a batch in order, and names the messages that SQS should deliver again. */
export async function eachMessage(
  { Records }: SQSEvent,
  invocation: Invocation,
  handle: (record: SQSRecord) => Promise<void>,
): Promise<SQSBatchResponse> {
  const failed: SQSRecord[] = [];
  for (const record of Records) {
    // In a FIFO queue, no message may overtake one that failed.
    const isHeldUp = failed.length > 0 && record.eventSourceARN.endsWith('.fifo');
    if (isHeldUp || invocation.signal.aborted) {
      failed.push(record);
      continue;
    }
    try {
      await handle(record);
    } catch (error) {
      observeError(invocation.about({ messageId: record.messageId }), error);
      failed.push(record);
    }
  }
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}
