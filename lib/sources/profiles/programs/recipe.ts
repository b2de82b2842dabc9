import type { RenderedObject } from '../../../engine/source.ts';

/** How to make one profile's objects for one owner. Drawing it up runs no program. */
export interface Recipe {
  /** All that decides the output, and nothing else. */
  inputs: unknown;
  /** The secrets among the inputs. */
  secrets: string[];
  /** The API versions that the output relies on the cluster to serve. */
  apis?: string[];
  /** When this changes, generated values are not kept. */
  regenerate?: string;
  run(): Promise<RenderedObject[]>;
  /** Whether a second run is worth its cost, to find the fields that are random. */
  mayVary(objects: RenderedObject[]): boolean;
}
