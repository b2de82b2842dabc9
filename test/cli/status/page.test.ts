import { expect, test } from 'vitest';
import { STATES } from '../../../lib/cli/status/model.ts';
import { startBrowser } from '../../../scripts/local/browser.ts';
import { CLUSTERS, drift, fleet, greens, PHONE, press, usePages } from './pages.ts';

const { open, live } = usePages();

test('10,000 tenants make a small document, with the failure first and no request beyond the file', async () => {
  const { page, complaints, requests } = await open(fleet(1000));
  expect(await page.locator('section').first().innerText()).toMatch(
    /failed\s+tenant\/p999\/prod on c4\s+quota exceeded\s+since 10 min ago/,
  );
  expect(await page.locator('#tenants tbody th').first().innerText()).toBe('p999');
  expect(await page.locator('*').count()).toBeLessThan(1200);
  await page.getByRole('button', { name: 'Next projects' }).click();
  expect(await page.locator('#tenants .pager').innerText()).toContain('21–40 of 1,000 projects');
  expect({ complaints, requests: requests.filter((url) => url !== page.url()) }).toEqual({
    complaints: [],
    requests: [],
  });
});

test('search, the grid and the filters work by keyboard alone', async () => {
  const { page } = await open(fleet(1000));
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
    fleet(3, {
      name: text,
      problems: [text],
      warnings: [text],
      pauses: [{ since: 0, until: 9e12, reason: text, by: text }],
      drifts: [{ ...place, kind: 'changed', fields: [text], managers: [text], handling: 'repaired', at: 0 }],
      orphans: [{ ...place, reason: text }],
    }),
  );
  expect(await page.locator('#attention pre').first().textContent()).toBe(text);
  expect(await page.locator('#drifts').textContent()).toContain(`${text} changed ${text}`);
  expect(await page.locator('#pauses').textContent()).toContain(text);
  expect(await page.locator('img, b').count()).toBe(0);
  await page.goto(`${page.url()}#${new URLSearchParams({ project: text, q: text, state: text, 'causes-page': text })}`);
  expect(await page.locator('#about h2').textContent()).toBe(`Project ${text}`);
  expect(await page.locator('img, b').count()).toBe(0);
  expect(complaints).toEqual([]);
});

test('the policy lets no other script run', async () => {
  const { page, complaints } = await open(fleet());
  await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow();
  expect(await page.title()).toBe('1 failed · platform · kubestamp');
  await expect.poll(() => complaints).toEqual([expect.stringContaining('violates the following directive')]);
});

test('every state has a symbol of its own, and the theme follows the system', async () => {
  const { page } = await open(fleet(3, { counts: Object.fromEntries(STATES.map((state) => [state, 1])) }));
  expect(new Set(await page.locator('nav .mark').allInnerTexts()).size).toBe(STATES.length);
  await using browser = await startBrowser('dark');
  const dark = await browser.newPage();
  await dark.goto(page.url());
  const background = () => getComputedStyle(document.documentElement).backgroundColor;
  expect(await dark.evaluate(background)).not.toBe(await page.evaluate(background));
});

test('with text selected the page goes on updating, and the selection stays', async () => {
  const { page, serve } = await live(fleet(3));
  await page.locator('#attention pre').selectText();
  const next = fleet(3, { problems: ['cannot read Flyte'], counts: { failed: 1, unknown: 29 } });
  next.clusters[0] = { ...next.clusters[0], state: 'down', message: 'no answer', cause: 1 };
  await serve(next);
  expect(await page.locator('nav').innerText()).toMatch(/1 failed\s+\?\s+29 unknown\s*$/);
  expect(await page.locator('#attention pre').allInnerTexts()).toEqual([
    'cannot read Flyte',
    'no answer',
    'quota exceeded',
  ]);
  expect(await page.evaluate(() => String(getSelection()).trim())).toBe('quota exceeded');
});

test.each(['refuses', 'fails', 'hangs'] as const)(
  'when run %s, nothing is green and the ages run on, until it is back',
  async (outage) => {
    const { page, serve, breakDown } = await live(fleet(3, { drifts: [drift('p0')] }));
    await page.locator('#attention pre').selectText();
    const fresh = await greens(page);
    expect([await page.locator('#age').innerText(), fresh > 30]).toEqual(['live', true]);

    breakDown(outage);
    await page.clock.runFor(outage === 'hangs' ? 17_000 : 5000);
    await page.getByRole('alert').getByText('This page is out of date').waitFor();
    expect(await page.locator('body').innerText()).not.toMatch(/live|in sync/);
    expect([await greens(page), await page.title()]).toEqual([0, 'out of date · platform · kubestamp']);
    await page.clock.fastForward(20 * 60_000);
    expect(await page.locator('#attention').innerText()).toContain('since 30 min ago');
    await page.evaluate(() => scrollTo(0, 9999));
    expect((await page.locator('#doubt').boundingBox())?.y).toBeGreaterThan(0);

    await serve(fleet(3, { drifts: [drift('p0')] }));
    expect([await page.locator('#age').innerText(), await greens(page)]).toEqual(['live', fresh]);
  },
);

test('a file says how old it is, and after a while vouches for nothing', async () => {
  const { page } = await open(fleet(3));
  await page.clock.fastForward(5 * 60_000);
  expect(await page.locator('#age').innerText()).toMatch(/^as of .*, 5 min ago$/);
  expect(await greens(page)).toBeGreaterThan(30);
  await page.clock.fastForward(11 * 60_000);
  expect(await page.getByRole('alert').innerText()).toContain('does not update');
  expect(await greens(page)).toBe(0);
});

test('the address holds the search, the filter, the page and the choice, and Back returns to them', async () => {
  const { page } = await open(fleet(200));
  await page.getByRole('searchbox').fill('p1 prod');
  await page.getByRole('button', { name: /^[\d,]+ in sync/ }).click();
  await page.getByRole('button', { name: 'Next projects' }).click();
  await page.getByRole('button', { name: 'p112 on c2' }).click();
  const view = async () => [await page.getByRole('searchbox').inputValue(), await page.locator('main').innerText()];
  const before = await view();
  expect(before[1]).toMatch(/554 of 2,000 match.*21–40 of 111 projects.*p112 on c2/s);
  await page.reload();
  expect(await view()).toEqual(before);

  await page.locator('aside a').click();
  await page.reload();
  expect(await page.locator('#about').innerText()).toMatch(/Project p112.*status --project p112 --html/s);
  await page.goBack();
  await expect.poll(view).toEqual(before);
  await page.getByRole('searchbox').fill('p1');
  expect(new URL(page.url()).hash).toBe('#q=p1&state=in+sync&cell=p112.c2');
});

test.each([undefined, PHONE])('a pressed count stays under the pointer, at %j', async (viewport) => {
  const status = fleet(30);
  const { page } = await open({ ...status, counts: { ...status.counts, waiting: 2, kept: 3 } }, viewport);
  const places = async () => Promise.all((await page.locator('nav button').all()).map((each) => each.boundingBox()));
  // A page that gets shorter has less room to scroll.
  for (const top of [0, 40]) {
    await page.evaluate((y) => scrollTo(0, y), top);
    const before = await places();
    for (const name of [/in sync/, /kept/, /kept/]) {
      const address = page.url();
      await press(page.locator('nav').getByRole('button', { name }));
      await expect.poll(() => page.url()).not.toBe(address);
      expect(await places()).toEqual(before);
    }
  }
});

test.each([undefined, PHONE])('a pager stays put when its list gets shorter, at %j', async (viewport) => {
  const drifts = Array.from({ length: 11 }, (_, index) => drift(`p${index}`));
  const { page } = await open(fleet(21, { drifts }), viewport);
  for (const [section, noun] of [
    ['#drifts', 'drifts'],
    ['#tenants', 'projects'],
  ]) {
    await page.locator(section).evaluate((shown) => shown.scrollIntoView());
    const next = page.getByRole('button', { name: `Next ${noun}` });
    const before = await next.boundingBox();
    await press(next);
    expect(await page.locator(`${section} tbody tr`).count()).toBe(1);
    expect(await next.boundingBox()).toEqual(before);
  }
  // The room that was kept for that does not follow into another view.
  await page.locator('#tenants th a').click();
  const height = () => page.evaluate(() => document.body.offsetHeight);
  const followed = await height();
  await page.reload();
  expect(await height()).toBe(followed);
});

test('a pager is as wide on every page, so that it wraps on all or on none', async () => {
  const { page } = await open(fleet(101));
  const widths = new Set();
  for (let turn = 0; turn < 6; turn++) {
    widths.add(Math.round(Number((await page.locator('#tenants .pager').boundingBox())?.width)));
    await page.getByRole('button', { name: 'Next projects' }).press('Enter');
  }
  expect(await page.locator('#tenants .pager').innerText()).toContain('101–101 of 101');
  expect(widths.size).toBe(1);
});

test('on a phone long names and drift fit the screen, and a refresh keeps the scroll and the focus', async () => {
  const long = 'a-project-whose-name-is-as-long-as-a-name-can-be-in-kubernetes';
  const status = JSON.parse(JSON.stringify(fleet(30, { drifts: [drift('p29')] })).replaceAll('p29', long));
  const { page, serve } = await live(status, PHONE);
  const rightOf = async (selector: string) => {
    const box = await page.locator(selector).first().boundingBox();
    return Number(box?.x) + Number(box?.width);
  };
  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect(await overflow()).toBeLessThanOrEqual(0);
  expect(await rightOf('#tenants td:nth-of-type(2) .cell')).toBeLessThan(PHONE.width);
  for (const cell of await page.locator('#drifts td').all()) {
    expect((await cell.boundingBox())?.width).toBeGreaterThan(0.75 * PHONE.width);
  }

  await page.getByRole('button', { name: `p1 on ${CLUSTERS.at(-1)}` }).click();
  const aside = await page.locator('aside').boundingBox();
  expect(Number(aside?.y) + Number(aside?.height)).toBeLessThanOrEqual(PHONE.height);
  const place = () =>
    page.evaluate(() => [document.querySelector('.scroll')?.scrollLeft, scrollY, document.activeElement?.id]);
  const before = await place();
  expect(before.every(Boolean)).toBe(true);
  await serve(status);
  expect(await place()).toEqual(before);
  await page.locator('#attention a').click();
  await page.locator('#namespaces').waitFor();
  expect(await overflow()).toBeLessThanOrEqual(0);
});
