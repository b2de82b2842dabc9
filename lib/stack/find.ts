import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { CLIENT_OPTIONS } from '../aws/client-options.ts';
import { InputError, messageOf } from '../base/errors.ts';
import type { Stack } from './services.ts';

/** Reads the outputs of the stack that is deployed under this stage's name. */
export async function findStack(stage: string): Promise<Stack> {
  const StackName = `kubestamp-${stage}`;
  const { Stacks } = await new CloudFormationClient(CLIENT_OPTIONS)
    .send(new DescribeStacksCommand({ StackName }))
    .catch((cause) => {
      const advice = `check your AWS credentials and region, or deploy it with "npm run deploy -- --stage ${stage}"`;
      throw new InputError(`cannot find the stack ${StackName}: ${messageOf(cause)}; ${advice}`, { cause });
    });
  const output = (name: string): string => {
    const value = Stacks?.[0]?.Outputs?.find(({ OutputKey }) => OutputKey === name)?.OutputValue;
    if (value === undefined)
      throw new InputError(`the stack ${StackName} has no output ${name}; has its deployment finished?`);
    return value;
  };
  return {
    stage,
    table: output('Table'),
    bucket: output('Bucket'),
    bus: output('Bus'),
    passQueue: output('PassQueue'),
    provisionQueue: output('ProvisionQueue'),
    keySecret: output('KeySecret'),
    secretPrefix: output('SecretPrefix'),
    tickMs: Number(output('TickSeconds')) * 1000,
  };
}
