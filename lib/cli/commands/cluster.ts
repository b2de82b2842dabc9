import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import type { Slot } from '../../aws/secret-slot.ts';
import { InputError, messageOf } from '../../base/errors.ts';
import { checkLogin, type Login } from '../../fleet/login.ts';
import { eksLoginOf } from '../../kube/eks-login.ts';
import { contextIn, parseKubeconfig } from '../../kube/kubeconfig.ts';
import { mergeKubeconfigs, readKubeconfig, readUsualKubeconfigs } from '../../kube/kubeconfig-files.ts';
import { selfContained } from '../../kube/self-contained.ts';
import { refusalOfSecret } from '../../stack/secret-prefix.ts';
import type { StackServices } from '../../stack/services.ts';
import { explained } from '../../state/sqlite/errors.ts';
import { identifier } from '../../workspace/fields.ts';
import { loadWorkspace } from '../../workspace/load.ts';
import { pathOnDisk } from '../../workspace/references.ts';
import { toYaml } from '../../yaml/write.ts';
import { type Call, EXIT, type ExitStatus } from '../call.ts';
import { openStack, stateFolderOf } from '../open-fleet.ts';
import { loginSteps } from '../output/login-steps.ts';
import { caution, printJson, warn } from '../output/print.ts';

interface Options extends Call {
  kubeconfig?: string;
  context?: string;
  roleArn?: string;
  secret?: string;
  replace?: boolean;
  skipCheck?: boolean;
}

interface Destination extends Slot {
  reference: { secret: string } | { file: string };
  description: string;
}

export async function add(call: Options, name: string): Promise<ExitStatus> {
  const [invalid] = identifier.safeParse(name).error?.issues ?? [];
  if (invalid) throw new InputError(`the cluster's name ${invalid.message}`);
  const file = call.kubeconfig;
  const texts = file !== undefined ? [readKubeconfig(pathOnDisk(file, '.'), file)] : readUsualKubeconfigs();
  const whole = await mergeKubeconfigs(texts);
  const { place } = whole;
  const original = contextIn(whole, call.context);
  const kubeconfig = await selfContained(name, original, place, call.roleArn);
  const { server } = original.cluster;

  const services = call.stage === undefined ? undefined : await openStack(call);
  const { reference, description, read, write } = await destinationOf(call, name, services);
  const before = await read();
  if (before !== undefined && serverOf(before) !== server && !call.replace) {
    throw new InputError(`${description} exists, and is no kubeconfig for ${server}; pass --replace to overwrite it`);
  }
  const login = call.skipCheck ? undefined : await tryLogin(kubeconfig, services);
  // A login from here says nothing of the stack's.
  const steps = services ? await stepsFor(call, services, kubeconfig, login?.by === 'stack' ? login : undefined) : [];
  if (login && login.outcome !== 'accepted' && login.outcome !== 'unbound') {
    const where = login.by === 'stack' ? ` for the stack ${call.stage}` : '';
    const advice = steps.length > 0 ? 'Do what is missing of this, and add the cluster again:' : [];
    const skipping = login.by === 'stack' ? [] : 'To store one that cannot work from here, pass --skip-check.';
    const cause = `${place} does not work${where}, so nothing was stored: ${login.message}`;
    throw new Error([cause, skipping, advice, steps].flat().join('\n'));
  }
  await write(kubeconfig);

  if (login?.outcome === 'unbound')
    warn('This login may not read namespaces yet. Bind it to the role that "kubestamp rbac" prints.');
  if (call.json) {
    printJson({ cluster: name, server, kubeconfig: reference, checkedBy: login?.by, steps });
  } else {
    if (steps.length > 0) warn(['The stack needs this, unless it is done:', ...steps, ''].join('\n'));
    const checked = `${server} accepts the kubeconfig${login?.by === 'stack' ? ' from the stack' : ''}, which`;
    warn(`${login ? checked : 'The kubeconfig is unchecked, and'} is now in ${description}. Add to kubestamp.yaml:\n`);
    process.stdout.write(toYaml({ clusters: { [name]: { kubeconfig: reference } } }));
  }
  return EXIT.done;
}

/** From the stack if there is one: a role may trust only the stack, and only it may reach a private endpoint. */
async function tryLogin(kubeconfig: string, services?: StackServices): Promise<Login & { by: 'stack' | 'command' }> {
  try {
    if (services) {
      const { askLogin } = await import('../../stack/ask-login.ts');
      return { ...(await askLogin(services, kubeconfig)), by: 'stack' };
    }
  } catch (error) {
    caution([`cannot have the stack try the login, so it is tried from here: ${messageOf(error)}`]);
  }
  return { ...(await checkLogin(kubeconfig)), by: 'command' };
}

async function stepsFor(call: Options, { stack }: StackServices, kubeconfig: string, login?: Login): Promise<string[]> {
  const { cluster, user } = parseKubeconfig(kubeconfig, 'the kubeconfig');
  const workspace = await loadWorkspace(call.directory).catch(() => undefined);
  const options = { '--kubeconfig': call.kubeconfig, '--context': call.context };
  return loginSteps(login?.outcome, {
    stage: stack.stage,
    reconcileRole: String(stack.deployment?.reconcileRole),
    clusterRole: `kubestamp-${workspace?.config.name ?? 'WORKSPACE_NAME'}`,
    eks: user.exec ? eksLoginOf(user.exec, cluster.server) : undefined,
    kubectl: Object.entries(options).flatMap(([flag, value]) => (value ? [flag, value] : [])),
  });
}

async function destinationOf(call: Options, name: string, services?: StackServices): Promise<Destination> {
  const stack = services?.stack;
  const secret = call.secret ?? (stack && `${stack.secretPrefix}clusters/${name}`);
  if (secret === undefined) {
    const path = resolve(stateFolderOf(call), 'clusters', `${name}.kubeconfig`);
    // A path that leads out of the workspace must stay right when the workspace moves.
    const inside = relative(call.directory, path);
    const file = inside.startsWith('..') ? path : inside.replaceAll('\\', '/');
    return { ...fileSlot(path), reference: { file }, description: `the file ${file}` };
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
      try {
        await mkdir(dirname(path), { recursive: true, mode: 0o700 });
        await writeFile(join(dirname(path), '.gitignore'), '*\n', { mode: 0o600 });
        // Aside first, so that a full disk does not cost the login that was there.
        await writeFile(`${path}.new`, text, { mode: 0o600 });
        await rename(`${path}.new`, path);
      } catch (cause) {
        throw explained(cause, dirname(dirname(path)));
      }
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
