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
}
* { box-sizing: border-box; margin: 0; }
body { max-width: 1280px; margin: auto; padding: 24px; background: var(--page); color: var(--text); }
header, .bar, nav, .pager, .wave { display: flex; flex-wrap: wrap; align-items: center; gap: 8px 12px; }
header, .bar { justify-content: space-between; margin-bottom: 16px; }
h1 { font-size: 22px; font-weight: 650; }
h1 span { font-weight: 400; }
h2 { margin-bottom: 8px; font-size: 15px; }
h3 { font-size: 14px; overflow-wrap: anywhere; }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px; }
section { min-width: 0; padding: 16px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.pair { display: flex; gap: 16px; }
.pair > :first-child { flex: 1; min-width: 0; }
.pair > :nth-child(2) { flex: 0 0 340px; min-width: 0; }
.muted, th, .pager { color: var(--muted); }
code, pre { font: 12.5px/1.5 ui-monospace, monospace; overflow-wrap: anywhere; white-space: pre-wrap; }
pre { margin-top: 4px; }
input, button { padding: 6px 12px; border: 1px solid var(--line); border-radius: 8px; background: var(--card); color: inherit; font: inherit; }
input { width: min(340px, 100%); }
button { cursor: pointer; }
button:hover, button[aria-pressed="true"] { border-color: var(--accent); }
nav button[aria-pressed="true"] { box-shadow: 0 0 0 1px var(--accent); font-weight: 650; }
button[aria-disabled="true"] { opacity: .5; cursor: default; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
progress { width: 100%; accent-color: var(--accent); }
.wave { margin-top: 6px; }
.pager { justify-content: end; margin-top: 8px; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 6px 16px 6px 0; text-align: left; }
th { font-size: 12.5px; font-weight: 500; }
td { border-top: 1px solid var(--line); }
td:first-child { white-space: nowrap; }
ul { padding: 0; list-style: none; }
li { display: grid; grid-template-columns: 96px minmax(0, 1fr) auto; align-items: start; gap: 12px; padding: 8px 0; border-top: 1px solid var(--line); overflow-wrap: anywhere; }
#rollout pre { display: -webkit-box; overflow: hidden; -webkit-box-orient: vertical; -webkit-line-clamp: 2; }
#tenants td { padding-block: 1px; }
#tenants .pair { margin-top: 8px; }
aside { position: sticky; top: 16px; display: grid; align-self: start; gap: 6px; padding: 12px 16px; border-radius: 8px; background: var(--page); }
.cell { display: flex; gap: 3px; padding: 3px; border-color: transparent; }
.badge { display: inline-flex; align-items: center; gap: 6px; white-space: nowrap; }
.mark { display: inline-grid; flex: none; place-items: center; width: 20px; height: 20px; border-radius: 5px; font-size: 12px; font-weight: 700; line-height: 1; }
.good { background: light-dark(#ddf3e4, #173524); color: light-dark(#17692f, #6fd493); }
.bad { background: light-dark(#c8232c, #ff7b7b); color: light-dark(#fff, #2a0505); }
.warn { background: light-dark(#f7c948, #e8b931); color: #2e2200; }
.drift { background: light-dark(#7444d4, #b99aff); color: light-dark(#fff, #1c0b40); }
.idle { background: light-dark(#e7eaee, #2c333c); color: var(--muted); }
@media (max-width: 860px) {
  body { padding: 12px; }
  .pair { flex-direction: column; }
  .pair > :nth-child(2) { flex: none; }
  li { grid-template-columns: minmax(0, 1fr); gap: 4px; }
}
`;
