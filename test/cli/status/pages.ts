import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, Locator, Page, Route, ViewportSize } from 'playwright-core';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type DriftRow, type FleetStatus, type OwnerRow, stateCountsOf } from '../../../lib/cli/status/model.ts';
import { pageOf } from '../../../lib/cli/status/page.ts';
import { startBrowser } from '../../../scripts/local/browser.ts';
import { writeWorkspace } from '../../support/workspace.ts';

export const PHONE = { width: 360, height: 740 };
export const CLUSTERS = ['c0', 'c1', 'c2', 'c3', 'c4'];
const DOMAINS = ['dev', 'prod'];

/** One browser for the tests of a file. */
export function usePages() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser?.close());

  /** Given a time, the page's clock stands there until the test moves it. */
  async function blank(viewport?: ViewportSize, at?: number) {
    const page = await browser.newPage({ viewport });
    onTestFinished(() => page.close());
    const [complaints, requests]: string[][] = [[], []];
    page.on('console', (message) => complaints.push(message.text()));
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('request', (request) => requests.push(request.url()));
    if (at !== undefined) {
      await page.clock.install({ time: at - 300_000 });
      await page.clock.pauseAt(at);
    }
    return { page, complaints, requests };
  }

  async function visit(fileOrUrl: string, viewport?: ViewportSize, at?: number) {
    const opened = await blank(viewport, at);
    await opened.page.goto(URL.canParse(fileOrUrl) ? fileOrUrl : pathToFileURL(fileOrUrl).href);
    return opened;
  }

  function open(status: FleetStatus, viewport?: ViewportSize) {
    return visit(join(writeWorkspace({ 'page.html': pageOf({ status }) }), 'page.html'), viewport, status.at);
  }

  /** The test answers in the place of `run`, so no request leaves the browser. */
  async function live(first: FleetStatus, viewport?: ViewportSize) {
    const { page } = await blank(viewport, first.at);
    let answer = (route: Route): unknown => route.fulfill({ json: first });
    const hanging: Route[] = [];
    let served = 0;
    await page.route('**/*', (route) =>
      route.request().isNavigationRequest()
        ? route.fulfill({ contentType: 'text/html', body: pageOf({ status: first, isLive: true }) })
        : route.request().url().endsWith('status.json')
          ? answer(route)
          : route.fulfill({ status: 404 }),
    );
    await page.goto('http://127.0.0.1/');
    return {
      page,
      /** Returns once the page shows it. */
      async serve(status: FleetStatus) {
        const revision = `new${++served}`;
        answer = (route) => route.fulfill({ json: { ...status, revision } });
        for (const route of hanging.splice(0)) await route.abort().catch(() => {});
        while (!(await page.locator('header').innerText()).includes(`${revision} · live`))
          await page.clock.runFor(1000);
      },
      breakDown(how: 'refuses' | 'fails' | 'hangs') {
        answer = (route) =>
          how === 'hangs' ? hanging.push(route) : how === 'fails' ? route.fulfill({ status: 500 }) : route.abort();
      },
    };
  }

  return { visit, open, live };
}

/** Ten tenants for each project. The last has been failing for ten minutes. */
export function fleet(projects = 3, rest: Partial<FleetStatus> = {}): FleetStatus {
  const row = (project: string, cluster: string, domain: string): OwnerRow => {
    const [owner, namespaces] = [`tenant/${project}/${domain}`, [`${project}-${domain}`]];
    return { cluster, owner, project, domain, namespaces, state: 'in sync', since: 0, objects: 6 };
  };
  const owners = Array.from({ length: projects }, (_, index) => `p${index}`).flatMap((project) =>
    CLUSTERS.flatMap((cluster) => DOMAINS.map((domain) => row(project, cluster, domain))),
  );
  owners.unshift({ ...(owners.pop() as OwnerRow), state: 'failed', message: 'quota exceeded', cause: 0 });
  const counts = stateCountsOf(owners);
  const clusters = CLUSTERS.map((cluster) => ({ cluster, state: 'in sync' as const, counts, orphanCount: 0 }));
  return {
    ...{ name: 'platform', revision: 'abc', at: 600_000, domains: DOMAINS, counts, clusters, owners },
    ...{ problems: [], warnings: [], removedClusters: [], pauses: [] },
    ...{ contested: [], drifts: [], additions: [], orphans: [] },
    ...rest,
  };
}

export function drift(project: string): DriftRow {
  const place = { cluster: 'c0', owner: `tenant/${project}/prod`, object: `Deployment ${project}-prod/web` };
  const fields = ['/spec/template/spec/containers/0/resources/limits/memory'];
  return { ...place, kind: 'changed', fields, managers: ['kubectl-edit'], handling: 'repaired', at: 0 };
}

/** Clicks where the thing is. Playwright's own click may scroll first. */
export async function press(target: Locator): Promise<void> {
  const box = await target.boundingBox();
  await target.page().mouse.click(Number(box?.x) + 5, Number(box?.y) + 5);
}

/** How many things on the page are painted green. */
export function greens(page: Page): Promise<number> {
  return page.evaluate(() => {
    const colours = [...document.querySelectorAll('body *')].map((each) => getComputedStyle(each).color);
    const channels = colours.map((colour) => colour.match(/\d+/g)?.map(Number) ?? []);
    return channels.filter(([red, green, blue]) => green > red + 30 && green > blue + 30).length;
  });
}
