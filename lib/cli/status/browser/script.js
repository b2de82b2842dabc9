// JavaScript with a declaration beside it, so that importing it does not bring this folder's DOM types along.
import { ago, tally, whoDidWhat } from '../wording.ts';
import { gridView } from './grid.ts';
import { makeKit } from './kit.ts';
import { listViews } from './lists.ts';
import { startPage } from './start.ts';

// The browser gets the source text of these functions, which needs no build step and survives one.
export const SCRIPT = `{
const kit = (${makeKit})({ ago: ${ago}, tally: ${tally}, whoDidWhat: ${whoDidWhat} });
(${startPage})(kit, (${listViews})(kit), (${gridView})(kit));
}`.replaceAll('\r\n', '\n');
