export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f4f5f7, #0f1216);
  --card: light-dark(#fff, #181c22);
  --line: light-dark(#dde1e6, #2c333c);
  --text: light-dark(#1b2027, #e6eaef);
  --muted: light-dark(#586270, #9aa5b3);
  --accent: light-dark(#1f5fd1, #7db0ff);
  font: 14px/1.45 system-ui, sans-serif;
  scrollbar-gutter: stable;
  background: var(--page);
}
* { box-sizing: border-box; margin: 0; }
body { max-width: 1280px; margin: auto; padding: 24px; color: var(--text); overflow-wrap: anywhere; }
header, nav, .head, .pager, .wave { display: flex; flex-wrap: wrap; align-items: center; gap: 8px 12px; }
header { justify-content: space-between; margin-bottom: 16px; }
h1 { font-size: 22px; font-weight: 650; }
h1 span { font-weight: 400; }
h1 a { color: inherit; }
h2 { font-size: 15px; }
#about h2 { font-size: 18px; }
h3 { font-size: 14px; }
a { color: var(--accent); text-decoration: none; }
a:hover { text-decoration: underline; }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px; }
section { min-width: 0; padding: 16px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
section > .head { margin-bottom: 8px; }
.head > :first-child { flex: 1 1 auto; }
nav p, .pager { margin-left: auto; }
.pair { display: flex; gap: 16px; }
.pair:empty { display: none; }
.pair > :first-child { flex: 1; min-width: 0; }
.pair > :nth-child(2) { flex: 0 0 340px; min-width: 0; }
.muted, dt, thead, .pager { color: var(--muted); }
code, pre { font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap; }
pre { margin-top: 4px; }
input, button { padding: 6px 12px; border: 1px solid var(--line); border-radius: 8px; background: var(--card); color: inherit; font: inherit; }
input { width: 340px; }
button { cursor: pointer; font-variant-numeric: tabular-nums; }
button:hover, button[aria-pressed="true"] { border-color: var(--accent); }
nav button[aria-pressed="true"] { box-shadow: 0 0 0 1px var(--accent); }
button[aria-disabled="true"] { opacity: .5; cursor: default; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
progress { width: 100%; accent-color: var(--accent); }
.wave { margin-top: 6px; }
.wave .badge { white-space: normal; }
.pager { gap: 6px; font-variant-numeric: tabular-nums; }
.pager button { padding: 3px 13px; color: var(--text); }
.live::before { content: "● "; color: light-dark(#1a8a3c, #6fd493); }
#doubt { position: sticky; top: 8px; z-index: 2; padding: 12px 16px; border-radius: 10px; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 6px 16px 6px 0; font-weight: 400; text-align: left; }
thead { font-size: 12.5px; }
tbody tr, li { border-top: 1px solid var(--line); }
.list td { min-width: 7em; vertical-align: baseline; }
dl { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 4px 24px; }
ul { padding: 0; list-style: none; }
li { display: grid; grid-template-columns: 96px minmax(0, 1fr) auto; align-items: start; gap: 12px; padding: 8px 0; }
.scroll { overflow-x: auto; scrollbar-color: var(--muted) var(--card); }
.grid thead th { vertical-align: bottom; }
.grid td { padding: 1px 12px 1px 0; }
.grid th:first-child { position: sticky; left: 0; z-index: 1; width: 1%; padding-block: 0; background: var(--card) padding-box; white-space: nowrap; }
.grid thead th:first-child { padding-block: 6px; }
.grid a { display: block; overflow: hidden; max-width: min(260px, 28vw); min-width: min(110px, 14vw); text-overflow: ellipsis; }
#tenants .pair { margin-top: 8px; }
aside { position: sticky; top: 16px; display: grid; align-self: start; gap: 6px; padding: 12px 16px; border-radius: 8px; background: var(--page); }
aside .head { flex-wrap: nowrap; }
.close { display: none; }
.cell { display: flex; gap: 3px; padding: 3px; border-color: transparent; }
.badge { display: inline-flex; align-items: baseline; gap: 6px; white-space: nowrap; }
.mark { flex: none; width: 20px; height: 20px; border-radius: 5px; font-size: 12px; font-weight: 700; line-height: 20px; text-align: center; }
.good { background: light-dark(#ddf3e4, #173524); color: light-dark(#17692f, #6fd493); }
.bad { background: light-dark(#c8232c, #ff7b7b); color: light-dark(#fff, #2a0505); }
.warn, #doubt { background: light-dark(#f7c948, #e8b931); color: #2e2200; }
.drift { background: light-dark(#7444d4, #b99aff); color: light-dark(#fff, #1c0b40); }
.pause { background: light-dark(#d9e7ff, #1b3358); color: var(--accent); }
.idle, .doubted .good { background: light-dark(#e7eaee, #2c333c); color: var(--muted); }
.none { border: 1px dashed var(--line); }
@media (max-width: 860px) {
  body, section { padding: 12px; }
  input { width: 100%; font-size: 16px; }
  main, .pair { gap: 12px; }
  nav { gap: 8px; }
  .pair { flex-direction: column; }
  .pair > :nth-child(2) { flex: none; }
  li { grid-template-columns: minmax(0, 1fr) auto; gap: 4px; }
  li > div { grid-area: 2 / 1 / 3 / 3; }
  .list thead, .list td:empty, aside:not(.chosen) { display: none; }
  .list, .list tbody, .close { display: block; }
  .list tr { display: grid; gap: 2px; padding: 8px 0; }
  .list td { display: grid; grid-template-columns: 76px minmax(0, 1fr); align-items: baseline; gap: 8px; padding: 0; }
  .list td::before { content: attr(data-heading); color: var(--muted); font-size: 12.5px; }
  #namespaces tbody tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 12px; }
  #namespaces td:not(:empty) { display: block; min-width: 0; }
  #namespaces td:is(:first-child, [data-heading="Why"]) { flex-basis: 100%; }
  #namespaces td:not([data-heading="Objects"])::before { content: none; }
  #namespaces td::before { margin-right: 4px; }
  aside { inset: auto 0 8px; z-index: 1; align-self: stretch; overflow-y: auto; max-height: 45vh; box-shadow: 0 0 0 1px var(--line), 0 4px 24px #0004; }
}
`;
