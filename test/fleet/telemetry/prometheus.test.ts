import { expect, test } from 'vitest';
import { Prometheus } from '../../../lib/fleet/telemetry/prometheus.ts';

test('counts add up, gauges are replaced, and times fill cumulative buckets in seconds', () => {
  const prometheus = new Prometheus();
  prometheus.record({ ApplyErrors: 2, PassDuration: 100 }, 'east');
  prometheus.record({ ApplyErrors: 3, PassDuration: 400_000 }, 'east');
  prometheus.record({ StaleClusters: 4 });
  prometheus.record({ StaleClusters: 1 });
  expect(prometheus.text().split('\n')).toEqual(
    expect.arrayContaining([
      '# TYPE kubestamp_apply_errors_total counter',
      'kubestamp_apply_errors_total{cluster="east"} 5',
      '# TYPE kubestamp_stale_clusters gauge',
      'kubestamp_stale_clusters 1',
      '# TYPE kubestamp_pass_duration_seconds histogram',
      'kubestamp_pass_duration_seconds_bucket{cluster="east",le="0.05"} 0',
      'kubestamp_pass_duration_seconds_bucket{cluster="east",le="0.1"} 1',
      'kubestamp_pass_duration_seconds_bucket{cluster="east",le="300"} 1',
      'kubestamp_pass_duration_seconds_bucket{cluster="east",le="+Inf"} 2',
      'kubestamp_pass_duration_seconds_sum{cluster="east"} 400.1',
      'kubestamp_pass_duration_seconds_count{cluster="east"} 2',
    ]),
  );
});
