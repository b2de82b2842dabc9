import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { InputError, messageOf } from '../base/errors.ts';
import { Fleet } from '../fleet/fleet.ts';
import { emfLine } from '../fleet/telemetry/emf.ts';
import { jsonLog, type Log } from '../fleet/telemetry/log.ts';
import type { Measurements } from '../fleet/telemetry/metrics.ts';
import { type StackServices, stackServices } from '../stack/services.ts';
import { WorkQueues } from '../stack/work-queues.ts';
import { type Settings, settingsFrom } from './settings.ts';

/** What a function keeps while it is warm. */
interface Wiring extends Settings {
  fleet: Fleet<StackServices>;
  queues: WorkQueues;
}

export interface Observer {
  log: Log;
  measure(measurements: Measurements): void;
  /** The same, with more fields in each line. */
  about(fields: object): Observer;
}

export interface Invocation extends Wiring, Observer {
  /** Aborts while there is still time to finish what is in flight, and to save it. */
  signal: AbortSignal;
}

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

/** Leaves a pass 60 of its 300 seconds, which is twice the default time-out of a request. */
const WORKING_SHARE = 0.8;

/** Enough to log the failure, which a function that Lambda kills cannot do. */
const TIMEOUT_EARLY_MS = 1000;

/** Wires `work` to the stack, and logs and counts whatever it throws. */
export function lambdaHandler<Event, Result>(
  work: (event: Event, invocation: Invocation) => Promise<Result>,
): Handler<Event, Result> {
  let wiring: Wiring | undefined;
  return middy<Event, Result>({
    timeoutEarlyInMillis: TIMEOUT_EARLY_MS,
    timeoutEarlyResponse() {
      // The abandoned work wakes with the next invocation, and must not share a ledger with it.
      wiring = undefined;
      throw new Error('the function ran out of time');
    },
  })
    .onError(({ error, context }) => reportFailure(observerOf({ runId: context.awsRequestId }), error))
    .handler((event, context) => {
      wiring ??= wire(settingsFrom(process.env));
      const timeLeft = Math.max(0, context.getRemainingTimeInMillis() - TIMEOUT_EARLY_MS);
      const signal = AbortSignal.timeout(Math.floor(timeLeft * WORKING_SHARE));
      return work(event, { ...wiring, ...observerOf({ runId: context.awsRequestId }), signal });
    });
}

/** Refusing bad input is no crash. */
export function reportFailure({ log, measure }: Observer, error: unknown): void {
  const isCrash = !(error instanceof InputError);
  log('ERROR', messageOf(error), isCrash && error instanceof Error ? { stack: error.stack } : {});
  if (isCrash) measure({ Crashes: 1 });
}

function wire(settings: Settings): Wiring {
  return { ...settings, fleet: new Fleet(stackServices(settings.stack)), queues: new WorkQueues(settings.stack) };
}

function observerOf(common: object): Observer {
  // Lambda puts a prefix before what goes through `console`, and the line would no longer be JSON.
  const write = (line: string): void => void process.stdout.write(line);
  return {
    log: jsonLog(write, common),
    measure(measurements) {
      if (Object.keys(measurements).length > 0) write(emfLine(process.env.KUBESTAMP_STAGE ?? '', measurements, common));
    },
    about: (fields) => observerOf({ ...common, ...fields }),
  };
}
