/** The annotations with which a template steers the engine. */
export const ANNOTATIONS = {
  /** "true": take over an existing object of this name, and never delete it. */
  adopt: 'kubestamp.dev/adopt',
  /** "true": never prune. Also honoured when someone puts it on the live object. */
  keep: 'kubestamp.dev/keep',
  /** "true": delete and create again when a change touches an immutable field. */
  recreate: 'kubestamp.dev/recreate',
  /** An integer: the object waits until those in its profile's lower waves are ready. */
  wave: 'kubestamp.dev/wave',
  /** CEL over `self` that says when the object is ready. */
  ready: 'kubestamp.dev/ready',
} as const;
