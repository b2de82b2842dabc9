import { expect, test } from 'vitest';
import type { AwsCall } from '../support/aws-recorder.ts';
import { isAllowed } from '../support/policies.ts';
import { recorder, stack } from '../support/world.ts';

const nameOf = ({ caller, operation }: AwsCall): string => `${caller} ${operation}`;

test('allow every call that the functions have made', () => {
  expect(recorder.calls.filter((call) => !isAllowed(call, stack.deployed))).toEqual([]);
  expect([...new Set(recorder.calls.map(nameOf))]).toEqual(
    expect.arrayContaining([
      ...['dynamodb:Query', 's3:GetObject', 'sqs:SendMessageBatch'].map((operation) => `dispatch ${operation}`),
      ...['dynamodb:PutItem', 's3:GetObject', 'sqs:SendMessageBatch'].map((operation) => `project ${operation}`),
      ...['dynamodb:UpdateItem', 'sqs:SendMessageBatch', 'events:PutEvents'].map(
        (operation) => `reconcile ${operation}`,
      ),
      ...['dynamodb:PutItem', 'dynamodb:UpdateItem', 's3:GetObject', 'sqs:SendMessageBatch'].map(
        (operation) => `api ${operation}`,
      ),
      ...['dispatch', 'project'].map((caller) => `${caller} events:PutEvents`),
      ...['secretsmanager:GetSecretValue', 'sts:AssumeRole'].map((operation) => `reconcile ${operation}`),
    ]),
  );
});

test('do not allow what a function has no need of', () => {
  const { KeySecret, PassQueue, Bucket, Table } = stack.deployed.outputs;
  const calls = [
    { caller: 'project', operation: 'secretsmanager:GetSecretValue', input: { SecretId: 'kubestamp/clusters/east' } },
    { caller: 'project', operation: 'sqs:SendMessageBatch', input: { QueueUrl: PassQueue } },
    { caller: 'api', operation: 'secretsmanager:GetSecretValue', input: { SecretId: KeySecret } },
    { caller: 'api', operation: 'sqs:SendMessageBatch', input: { QueueUrl: PassQueue } },
    { caller: 'api', operation: 'dynamodb:PutItem', input: { TableName: Table, Item: { pk: { S: 'release' } } } },
    { caller: 'dispatch', operation: 'secretsmanager:GetSecretValue', input: { SecretId: KeySecret } },
    { caller: 'reconcile', operation: 'secretsmanager:GetSecretValue', input: { SecretId: 'payroll' } },
    { caller: 'reconcile', operation: 's3:PutObject', input: { path: `/${Bucket}/revisions/x` } },
    { caller: 'reconcile', operation: 'sts:AssumeRole', input: { RoleArn: 'arn:aws:iam::210987654321:role/other' } },
  ];
  expect(calls.filter((call) => isAllowed(call, stack.deployed))).toEqual([]);
});
