import { defineConfig } from 'vitest/config';

const REAL_INPUTS = 'test/real-inputs/**/*.test.ts';
const PACKAGE = 'test/package/**/*.test.ts';
const HISTORIES = 'test/engine/{model,truth}.test.ts';
const shared = {
  setupFiles: 'test/support/setup.ts',
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

export default defineConfig({
  test: {
    globalSetup: 'test/support/temp-folder.ts',
    maxWorkers: 2,
    projects: [
      {
        test: {
          ...shared,
          name: 'repository',
          include: ['test/**/*.test.ts'],
          exclude: [HISTORIES, REAL_INPUTS, PACKAGE],
        },
      },
      // These play long random histories. SEED and RUNS choose others, and more.
      { test: { ...shared, name: 'histories', include: [HISTORIES] } },
      // These read files from outside the repository, in the folder that KUBESTAMP_REAL_INPUTS names.
      { test: { ...shared, name: 'real-inputs', include: [REAL_INPUTS] } },
      // These install the committed package from the npm registry's packages, which takes minutes.
      { test: { ...shared, name: 'package', include: [PACKAGE], testTimeout: 900_000 } },
    ],
  },
});
