import { readFile } from 'node:fs/promises';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { encodeRequest, type WorkRequest } from '../lib/fleet/requests.ts';
import { type LocalStack, recordOf } from '../scripts/local/local-stack.ts';
import type { LogLine } from '../scripts/local/worker.ts';
import type { Site } from './site.ts';

let deployments = 0;

/**
 * A site as the packaged functions see it, under a name that the stack's table has not seen before. One server may not
 * have two names, so any further cluster lacks its kubeconfig, and is down.
 */
export class Deployment {
  readonly stack: LocalStack;
  readonly clusters: string[];
  readonly #site: Site;

  static async of(stack: LocalStack, site: Site, clusterCount = 1): Promise<Deployment> {
    const secret = `kubestamp/site-${++deployments}`;
    await new SecretsManagerClient(stack.aws.clientConfig).send(
      new CreateSecretCommand({ Name: secret, SecretString: site.kubeconfig }),
    );
    const names = Array.from({ length: clusterCount }, (_, index) => `site-${deployments}-${index}`);
    const clusters = names.map((name, index) => [
      name,
      { kubeconfig: { secret: index === 0 ? secret : `${secret}-none` } },
    ]);
    await site.configure({ clusters: Object.fromEntries(clusters) });
    await stack.stopWorkers();
    const deployment = new Deployment(stack, site, names);
    await deployment.publish();
    return deployment;
  }

  private constructor(stack: LocalStack, site: Site, clusters: string[]) {
    this.stack = stack;
    this.#site = site;
    this.clusters = clusters;
  }

  /** The passes that this asks for are dropped: the benchmark starts its own. */
  async publish(): Promise<void> {
    const { status, stderr } = await this.stack.kubestamp(this.#site.folder, 'publish');
    if (status !== 0) throw new Error(stderr);
    await this.stack.drain(this.stack.deployed.outputs.PassQueue);
  }

  /** Returns the pass's last log line, which has its counts. */
  pass(cluster = this.clusters[0] ?? ''): Promise<LogLine | undefined> {
    return this.#reconcile(this.stack.deployed.outputs.PassQueue, { kind: 'pass', cluster, revision: '', hop: 0 });
  }

  /** The two invocations that a new project takes, without the time that EventBridge and SQS add between them. */
  async createProject(id: string): Promise<LogLine | undefined> {
    const event = {
      id,
      'detail-type': 'Project Created',
      source: 'bench',
      time: new Date().toISOString(),
      detail: { id },
    };
    const { error } = await this.stack.invoke('project', event);
    if (error) throw new Error(error.errorMessage);
    const request = { kind: 'provision', cluster: this.clusters[0] ?? '', project: id, since: Date.now() } as const;
    return this.#reconcile(this.stack.deployed.outputs.ProvisionQueue, request);
  }

  /** The most memory that the warm reconcile function has had. Linux only. */
  async peakMegabytes(): Promise<number> {
    const status = await readFile(`/proc/${this.stack.workers('reconcile')[0]?.pid}/status`, 'utf8').catch(() => '');
    return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
  }

  /** The CPU time that the warm functions' main threads have used. Linux only. */
  async busySeconds(): Promise<number> {
    const workers = [...this.stack.workers('dispatch'), ...this.stack.workers('reconcile')];
    const stats = await Promise.all(
      workers.map(({ pid }) => readFile(`/proc/${pid}/schedstat`, 'utf8').catch(() => '')),
    );
    return stats.reduce((sum, text) => sum + Number.parseInt(text, 10) / 1e9, 0);
  }

  async #reconcile(queue: string, request: WorkRequest): Promise<LogLine | undefined> {
    const message = {
      MessageId: 'bench',
      Body: encodeRequest(request),
      Attributes: { SentTimestamp: String(Date.now()) },
    };
    this.stack.logs.length = 0;
    await this.stack.invoke('reconcile', { Records: [recordOf(queue, message)] });
    return this.stack.logs.findLast(({ message }) => message !== undefined);
  }
}
