import { isMap } from '../../../base/json.ts';
import { ANNOTATIONS } from '../../../engine/object/annotations.ts';
import type { RenderedObject } from '../../../engine/source.ts';
import { isDefinition, type Manifest } from '../../../kube/manifest.ts';
import type { Chart } from '../../../workspace/content.ts';
import { annotated, runsOnce } from './output.ts';

/** Far from the waves that people write, with room for any likely hook weight. */
const WAVES = { definitions: -20_000_000, pre: -10_000_000, post: 10_000_000 };

/** Install and upgrade hooks become objects in waves around the others. No other hook has an occasion to run. */
export function withHooksPlaced(objects: RenderedObject[], policy: Chart['hooks']): RenderedObject[] {
  const kept = objects.filter(({ manifest }) => !eventsOf(manifest) || (policy === 'apply' && phaseOf(manifest)));
  const hasPreHooks = kept.some(({ manifest }) => phaseOf(manifest) === 'pre');
  return kept.map((object) => {
    const { manifest } = object;
    const phase = phaseOf(manifest);
    const marked = annotated(phase ? asHook(manifest, WAVES[phase]) : manifest, {
      [ANNOTATIONS.wave]: hasPreHooks && isDefinition(manifest) ? String(WAVES.definitions) : undefined,
      [ANNOTATIONS.keep]: manifest.metadata.annotations?.['helm.sh/resource-policy'] === 'keep' ? 'true' : undefined,
    });
    return { ...object, manifest: marked };
  });
}

function eventsOf({ metadata }: Manifest): string[] | undefined {
  return metadata.annotations?.['helm.sh/hook']?.split(',').map((event) => event.trim().toLowerCase());
}

function phaseOf(manifest: Manifest): 'pre' | 'post' | undefined {
  const events = eventsOf(manifest) ?? [];
  // A hook that follows an install but precedes an upgrade cannot come first on a new cluster.
  const event = ['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade'].find((each) => events.includes(each));
  return event === undefined ? undefined : event.startsWith('pre') ? 'pre' : 'post';
}

function asHook(manifest: Manifest, wave: number): Manifest {
  const weight = Number.parseInt(manifest.metadata.annotations?.['helm.sh/hook-weight'] ?? '', 10) || 0;
  const runs = runsOnce(manifest);
  const hook = annotated(manifest, {
    [ANNOTATIONS.wave]: String(wave + weight),
    [ANNOTATIONS.recreate]: runs ? 'true' : undefined,
  });
  if (!runs || !isMap(hook.spec)) return hook;
  // A Job that removed itself would be repaired, and so run for ever.
  const { ttlSecondsAfterFinished: _, ...spec } = hook.spec;
  return { ...hook, spec };
}
