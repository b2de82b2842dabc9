import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type FleetStatus, type OwnerRow, STATES, stateCountsOf } from '../../../lib/cli/status/model.ts';
import { pageOf } from '../../../lib/cli/status/page.ts';
import { startBrowser } from '../../../scripts/local/browser.ts';
import { writeWorkspace } from '../../support/workspace.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await startBrowser();
});
afterAll(() => browser?.close());

const CLUSTERS = ['c0', 'c1', 'c2', 'c3', 'c4'];
const DOMAINS = ['dev', 'prod'];

/** 10,000 tenants, of which one has failed. */
function fleet(message = 'quota exceeded', rest: Partial<FleetStatus> = {}): FleetStatus {
  const row = (project: string, cluster: string, domain: string): OwnerRow => {
    return { cluster, owner: `tenant/${project}/${domain}`, project, domain, state: 'in sync', since: 0, objects: 6 };
  };
  const owners = Array.from({ length: 1000 }, (_, index) => `p${index}`).flatMap((project) =>
    CLUSTERS.flatMap((cluster) => DOMAINS.map((domain) => row(project, cluster, domain))),
  );
  owners.unshift({ ...(owners.pop() as OwnerRow), state: 'failed', message, cause: 0 });
  const clusters = CLUSTERS.map((cluster) => ({ cluster, state: 'in sync' as const, counts: {}, orphanCount: 0 }));
  const lists = { problems: [], contested: [], drifts: [], additions: [], orphans: [] };
  const counts = stateCountsOf(owners);
  return {
    name: 'platform',
    revision: 'abc',
    at: 600_000,
    domains: DOMAINS,
    counts,
    clusters,
    owners,
    ...lists,
    ...rest,
  };
}

async function open(status: FleetStatus) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  const [complaints, requests]: string[][] = [[], []];
  page.on('console', (message) => complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(join(writeWorkspace({ 'page.html': pageOf(status) }), 'page.html')).href);
  return { page, complaints, requests };
}

test('10,000 tenants make a small document, with the failure first and no request beyond the file', async () => {
  const { page, complaints, requests } = await open(fleet());
  expect(await page.locator('section').first().innerText()).toMatch(
    /failed\s+tenant\/p999\/prod on c4\s+quota exceeded\s+since 10 min ago/,
  );
  expect(await page.locator('#tenants td').first().innerText()).toBe('p999');
  expect(await page.locator('*').count()).toBeLessThan(1000);
  await page.getByRole('button', { name: 'Next projects' }).click();
  expect(await page.locator('#tenants .pager').innerText()).toContain('21–40 of 1,000 projects');
  expect({ complaints, requests: requests.length }).toEqual({ complaints: [], requests: 1 });
});

test('search, the grid and the filters work by keyboard alone', async () => {
  const { page } = await open(fleet());
  const focused = () => page.locator(':focus').getAttribute('aria-label');
  await page.keyboard.type('/P12 prod');
  expect(await page.getByRole('status').innerText()).toBe('55 of 10,000 match');
  for (const key of ['Tab', 'Tab', 'Tab']) await page.keyboard.press(key);
  expect(await focused()).toBe('p12 on c0: prod in sync');
  for (const key of ['ArrowDown', 'ArrowRight', 'ArrowRight', 'ArrowLeft']) await page.keyboard.press(key);
  expect(await focused()).toBe('p120 on c1: prod in sync');
  expect(await page.locator('aside h3').innerText()).toBe('p120 on c1');

  for (const key of ['/', 'Escape', 'Tab', 'Enter']) await page.keyboard.press(key);
  expect(await page.getByRole('status').innerText()).toBe('1 of 10,000 match');
  expect(await page.locator(':focus').getAttribute('aria-pressed')).toBe('true');
});

test('names and errors stay text', async () => {
  const text = '</script><!-- <img src=x> <b>bold</b> & "$&" \u2028';
  const place = { cluster: 'c0', owner: text, object: text };
  const { page, complaints } = await open(
    fleet(text, {
      name: text,
      drifts: [{ ...place, kind: 'changed', fields: [text], managers: [text], handling: 'repaired', at: 0 }],
      orphans: [{ ...place, reason: text }],
    }),
  );
  expect(await page.locator('#attention pre').textContent()).toBe(text);
  expect(await page.locator('#drifts').textContent()).toContain(`${text} changed ${text}`);
  expect(await page.locator('img, b').count()).toBe(0);
  expect(complaints).toEqual([]);
});

test('the policy lets no other script run', async () => {
  const { page } = await open(fleet());
  await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow();
  expect(await page.title()).toBe('platform · kubestamp');
});

test('every state has a symbol of its own, and the theme follows the system', async () => {
  const { page } = await open(fleet('', { counts: Object.fromEntries(STATES.map((state) => [state, 1])) }));
  expect(new Set(await page.locator('nav .mark').allInnerTexts()).size).toBe(STATES.length);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await background()).not.toBe(light);
});
