import type { RenderedObject } from '../../../engine/source.ts';
import type { Program } from '../../../workspace/content.ts';
import type { Profile } from '../../../workspace/profiles.ts';
import type { SubjectValues, Tenant } from '../../../workspace/values.ts';

/** Runs Helm, Kustomize and functions for one cluster. */
export interface ProgramRenderer {
  /** The objects may lack a namespace. Those that a secret may have gone into must be marked sensitive. */
  render(request: ProgramRequest): Promise<RenderedObject[]>;
}

export interface ProgramRequest {
  ownerId: string;
  profile: Profile<Program>;
  cluster: string | undefined;
  /** Absent for a per-cluster profile. */
  tenant?: Tenant;
  /** Where objects without a namespace will go. */
  namespace: string;
  /** `load` the names that the program needs, then `get` them or fill a DataTemplate with this. Never masked. */
  values: SubjectValues;
}
