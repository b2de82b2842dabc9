import { expect, test } from 'vitest';
import { isWrite } from '../../../scripts/local/audit.ts';
import { AdminServer } from '../../flyte/admin-server.ts';
import { requestsDuring } from '../../support/scenario.ts';
import { Installation, tickAndDeliver } from '../support/installation.ts';
import { bodiesIn, east, measured, messages, stack } from '../support/world.ts';

test('a new project is ready without a pass, and a duplicate event provisions it and writes nothing', async () => {
  const it = await Installation.create();
  await it.json('publish');
  await stack.drain(stack.deployed.outputs.PassQueue);
  const time = new Date();
  const send = async (): Promise<void> => {
    await stack.putEvent('Project Created', { id: 'vision', values: { size: 'large' } }, time);
    await stack.deliver();
  };
  await send();
  expect(await it.sizesOn(east)).toEqual({ vision: 'large' });

  const again = await requestsDuring(east, send);
  expect(again.length).toBeGreaterThan(0);
  expect(again.filter(isWrite)).toEqual([]);
  expect(measured('EventToReady')).toHaveLength(1);
  expect(stack.logs.at(-2)).toMatchObject({ runId: expect.any(String), cluster: 'east', project: 'vision' });
});

test('an event that comes before the first publish is kept, and an archived project is left as it is', async () => {
  const it = await Installation.create({ projects: {} });
  await stack.putEvent('Project Created', { id: 'early' }, new Date(Date.now() - 5000));
  await stack.deliver();
  await it.roll();
  expect(await it.sizesOn(east)).toEqual({ early: 'small' });

  await stack.putEvent('Project Archived', { id: 'early' });
  await stack.deliver();
  it.config.values.size = 'large';
  await it.roll();
  expect(await it.sizesOn(east)).toEqual({ early: 'small' });
  expect(messages()).toContain('project archived');
});

test('a refused event reaches the dead letters with its cause, and is no crash', async () => {
  const it = await Installation.create();
  await it.json('publish');
  await stack.putEvent('Project Created', { id: 'Not A Name' });
  await stack.putEvent('Project Created', { id: 'b', values: { role: 'admin' } });
  await stack.putEvent('Project Updated', { id: 'a', values: { size: 'large' } });
  await stack.putEvent('Project Created', { id: 'c' }, new Date(Date.now() + 3_600_000));
  await stack.deliver({ workers: 1 });
  await tickAndDeliver();

  const letters = await bodiesIn(stack.deployed.outputs.EventDeadLetters);
  expect(letters.map((letter) => [letter.requestPayload.detail.id, letter.responsePayload.errorMessage])).toEqual([
    ['Not A Name', expect.stringContaining('id: must be')],
    ['b', expect.stringContaining('projectValues')],
    ['a', expect.stringContaining('is in kubestamp.yaml')],
    ['c', expect.stringContaining('in the future')],
  ]);
  expect(await it.sizesOn(east)).toEqual({ a: 'small' });
  expect(measured('Crashes')).toEqual([]);
});

test("a tick provisions Flyte's new projects, and still queues the passes when Flyte hangs", async () => {
  const admin = await AdminServer.start();
  admin.client = { id: 'kubestamp', secret: 'client-secret', sentIn: 'header' };
  admin.projects = [{ id: 'snacks' }];
  admin.domains = ['research'];
  const it = await Installation.create({ projects: {} });
  const clientSecret = { secret: await it.store('flyte', admin.client.secret) };
  it.config.flyte = { endpoint: admin.url, clientId: admin.client.id, clientSecret };
  await it.json('publish');
  await stack.tick();
  await stack.drain(stack.deployed.outputs.PassQueue);
  await stack.deliver();
  expect(await it.sizesOn(east)).toEqual({ snacks: 'small' });
  const warning = { level: 'WARN', message: expect.stringContaining('Flyte has the domain "research"') };
  expect(stack.logs).toContainEqual(expect.objectContaining(warning));

  admin.intercept = () => 'no answer';
  expect(await stack.invoke('dispatch', {}, 6000)).toEqual({});
  expect(messages()).toContain('Flyte did not answer in time');
  expect(await bodiesIn(stack.deployed.outputs.PassQueue)).toMatchObject([{ cluster: 'east' }]);
});
