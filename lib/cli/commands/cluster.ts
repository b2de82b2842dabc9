import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Slot } from '../../aws/secret-slot.ts';
import { noChaos } from '../../base/chaos.ts';
import { InputError, messageOf } from '../../base/errors.ts';
import { STATE_FOLDER } from '../../fleet/local.ts';
import { storedAccess } from '../../kube/access.ts';
import { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { type KubeContext, parseKubeconfig } from '../../kube/kubeconfig.ts';
import { selfContained } from '../../kube/self-contained.ts';
import { refusalOfSecret } from '../../stack/secret-prefix.ts';
import { identifier } from '../../workspace/fields.ts';
import { pathOnDisk } from '../../workspace/references.ts';
import { textOf } from '../../yaml/read.ts';
import { toYaml } from '../../yaml/write.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openStack } from '../open-fleet.ts';
import { printJson, warn } from '../output/print.ts';

interface Options extends Call {
  kubeconfig: string;
  context?: string;
  roleArn?: string;
  secret?: string;
  replace?: boolean;
}

interface Destination extends Slot {
  reference: { secret: string } | { file: string };
  description: string;
}

const TIMEOUT_MS = 10_000;

export async function add(call: Options, name: string): Promise<ExitStatus> {
  const [invalid] = identifier.safeParse(name).error?.issues ?? [];
  if (invalid) throw new InputError(`the cluster's name ${invalid.message}`);
  const place = call.kubeconfig;
  const path = pathOnDisk(place, '.');
  const bytes = await readFile(path).catch((cause) => {
    throw new InputError(`cannot read the kubeconfig ${place}: ${messageOf(cause)}`, { cause });
  });
  const original = parseKubeconfig(textOf(bytes, place), place, call.context);
  const kubeconfig = await selfContained(name, original, { place, directory: dirname(path) }, call.roleArn);
  const { server } = original.cluster;

  const { reference, description, read, write } = await destinationOf(call, name);
  const before = await read();
  if (before !== undefined && serverOf(before) !== server && !call.replace) {
    throw new InputError(`${description} exists, and is no kubeconfig for ${server}; pass --replace to overwrite it`);
  }
  await checkAgainstServer(parseKubeconfig(kubeconfig, place), place);
  await write(kubeconfig);

  if (call.json) {
    printJson({ cluster: name, server, kubeconfig: reference });
  } else {
    warn(`${server} accepts the kubeconfig, which is now in ${description}. Add to kubestamp.yaml:\n`);
    process.stdout.write(toYaml({ clusters: { [name]: { kubeconfig: reference } } }));
  }
  return EXIT.done;
}

async function destinationOf(call: Options, name: string): Promise<Destination> {
  const stack = call.stage === undefined ? undefined : (await openStack(call)).stack;
  const secret = call.secret ?? (stack && `${stack.secretPrefix}clusters/${name}`);
  if (secret === undefined) {
    const file = `${STATE_FOLDER}/clusters/${name}.kubeconfig`;
    return { ...fileSlot(join(call.directory, file)), reference: { file }, description: `the file ${file}` };
  }
  const refusal = stack && refusalOfSecret(secret, stack);
  if (refusal) throw new InputError(refusal);
  const { secretSlot } = await import('../../aws/secret-slot.ts');
  return { ...secretSlot(secret), reference: { secret }, description: `the secret ${secret}` };
}

function fileSlot(path: string): Slot {
  return {
    read: async () => (existsSync(path) ? readFile(path, 'utf8') : undefined),
    async write(text) {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await writeFile(join(dirname(path), '.gitignore'), '*\n');
      await writeFile(path, text, { mode: 0o600 });
    },
  };
}

function serverOf(stored: string): string | undefined {
  try {
    return parseKubeconfig(stored, 'what is stored').cluster.server;
  } catch {
    return undefined;
  }
}

/** Logs in as the functions will. A login that has no rights yet is stored all the same. */
async function checkAgainstServer(context: KubeContext, place: string): Promise<void> {
  const access = (): ReturnType<typeof storedAccess> => storedAccess(context, place);
  const client = new KubeClient({ access, qps: 0, timeoutMs: TIMEOUT_MS, fieldManager: 'kubestamp', chaos: noChaos });
  try {
    const namespaces = await client.discovery.require({ apiVersion: 'v1', kind: 'Namespace' });
    await client.get(namespaces, { ...namespaces, metadata: { name: 'default' } }).catch((error) => {
      if (!hasStatus(error, 403)) throw error;
      warn('This login may not read namespaces yet. Bind it to the role that "kubestamp rbac" prints.');
    });
  } catch (cause) {
    throw new Error(`${place} does not work, so nothing was stored: ${messageOf(cause)}`, { cause });
  } finally {
    await client.close();
  }
}
