import { METRICS, type Measurements } from './metrics.ts';

/**
 * A log line in CloudWatch's embedded metric format. Each value of a dimension is billed as a metric of its own, so the
 * stage is the only one. `fields` can be searched in the logs.
 */
export function emfLine(stage: string, measurements: Measurements, fields: object = {}): string {
  const Metrics = Object.entries(METRICS)
    .filter(([name]) => name in measurements)
    .map(([Name, { unit }]) => ({ Name, Unit: unit }));
  const CloudWatchMetrics = [{ Namespace: 'kubestamp', Dimensions: [['Stage']], Metrics }];
  const _aws = { Timestamp: Date.now(), CloudWatchMetrics };
  return `${JSON.stringify({ _aws, Stage: stage, ...fields, ...measurements })}\n`;
}
