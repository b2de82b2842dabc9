import { Deployment } from '../handlers.ts';
import { startMeter } from '../meter.ts';
import { expectCounts, seconds } from '../results.ts';
import { Site } from '../site.ts';
import { standard } from '../workloads.ts';
import type { Suite } from './suite.ts';

export const FLEET = 'Fleet size, with one cluster that answers';

export const fleetSize: Suite = async ({ results, stack }) => {
  const record = results.section(FLEET);
  await using site = await Site.open(standard(3));
  await using meter = await startMeter(stack.aws.dynamodb.endpoint);
  stack.env = () => ({ AWS_ENDPOINT_URL_DYNAMODB: meter.url });
  let ticks = 0;
  for (const size of [5, 50, 500]) {
    const who = `${size} clusters`;
    const deployment = await Deployment.of(stack, site, size);
    expectCounts(await deployment.pass(), { message: 'pass complete', troubled: 0 });
    // Each leaves a status in the table, as one that is well would.
    for (const cluster of deployment.clusters.slice(1)) await deployment.pass(cluster);
    const measure = async (
      work: string,
      action: () => Promise<unknown>,
      after?: () => Promise<unknown>,
    ): Promise<void> => {
      for (let round = 0; round <= 3; round++) {
        meter.read();
        const before = await deployment.busySeconds();
        const took = await seconds(action);
        if (round > 0) record(work, who, took);
        if (round > 0) record(`${work}: the function's CPU`, who, (await deployment.busySeconds()) - before);
        if (round > 0) record(`${work}: DynamoDB`, who, meter.read().calls, 'calls');
        await after?.();
      }
    };
    const countMessages = async (): Promise<void> =>
      expectCounts({ queued: (await stack.drain(stack.deployed.outputs.PassQueue)).length }, { queued: size });
    await measure('dispatch', () => stack.tick(new Date(Date.now() + ++ticks * 1000)), countMessages);
    await measure("one cluster's pass", async () =>
      expectCounts(await deployment.pass(), { unchanged: site.objectCount }),
    );
  }
};
