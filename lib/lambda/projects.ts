import { messageOf } from '../base/errors.ts';
import { answerProvision } from '../fleet/projects/answers.ts';
import { takeProjectEvent } from '../fleet/projects/events.ts';
import { emptyReport, provisionProject } from '../fleet/reconcile.ts';
import type { ProvisionRequest } from '../fleet/requests.ts';
import { type Observer, observeProblems, observeProvision } from '../fleet/telemetry/observer.ts';
import { isDown } from '../state/cluster-status.ts';
import type { Invocation } from './invocation.ts';

/** Lambda's own two retries are minutes apart, and someone is waiting for the answer. */
const ATTEMPTS = 3;

/** A provision that has waited this long is one of many. */
const BACKLOG_MS = 10_000;

/** Stores the project, and queues it for its clusters. What this throws, Lambda takes to the dead letters in the end. */
export async function serveProjectEvent(invocation: Invocation, event: unknown, attempt = 1): Promise<void> {
  const { fleet, queues, log, signal } = invocation;
  try {
    const { project, outcome, message, provisions } = await takeProjectEvent(fleet, event);
    await queues.requestProvisions(provisions);
    if (project !== undefined && outcome !== 'refused') await fleet.projects.moveToHistory(project);
    const fields = { project, cause: message, clusters: provisions.length };
    log(outcome === 'refused' ? 'WARN' : 'INFO', `project ${outcome}`, fields);
  } catch (error) {
    if (attempt === ATTEMPTS || signal.aborted) throw error;
    await serveProjectEvent(invocation, event, attempt + 1);
  }
}

/** What fails here is left to the next pass and the next tick, which come sooner than SQS would deliver it again. */
export async function serveProvision(invocation: Invocation, request: ProvisionRequest, sentAt: number): Promise<void> {
  const { fleet, signal, about } = invocation;
  const { cluster, project, since } = request;
  const observer = about({ cluster, project });
  const isLeft = Date.now() - sentAt > BACKLOG_MS && (await isLeftToPasses(invocation, cluster, sentAt));
  const report = isLeft ? emptyReport(cluster, {}) : await provisionProject(fleet, cluster, project, signal);
  await answerProvision(fleet, project, report).catch(unanswered(observer));
  if (isLeft) observer.log('INFO', 'provision left to the passes');
  else observeProvision(observer, report, since);
}

/** For `catch`. The answers stay on record. */
export function unanswered(observer: Observer): (error: unknown) => void {
  return (error) => observeProblems(observer, [`cannot answer a project event yet: ${messageOf(error)}`]);
}

/** Only a few provisions run at once. None is spent on what a pass has taken on since, or on a cluster that is down. */
async function isLeftToPasses({ fleet }: Invocation, cluster: string, sentAt: number): Promise<boolean> {
  const last = await fleet.statuses.get(cluster);
  if (!last) return false;
  return last.at - last.durationMs > sentAt || isDown(last);
}
