import { expect, test } from 'vitest';
import { addressOf } from '../../../lib/cli/run/address.ts';

test.each([
  ['0.0.0.0:80', { host: '0.0.0.0', port: 80 }],
  ['[::1]:0', { host: '::1', port: 0 }],
  [':8080', { host: '127.0.0.1', port: 8080 }],
  ['8080', { host: '127.0.0.1', port: 8080 }],
  ['localhost', undefined],
  ['localhost:65536', undefined],
  ['http://localhost:80', undefined],
  ['', undefined],
])('the address "%s" is read as %o', (text, address) => {
  expect(addressOf(text)).toEqual(address);
});
