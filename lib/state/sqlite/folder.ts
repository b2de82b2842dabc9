import { hash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { StateError } from '../../base/errors.ts';
import { hasOldState, migrate, readOldState, settleOldState } from '../migration/migrate.ts';
import type { Item } from '../table.ts';
import { explained } from './errors.ts';
import { StateFile, withLock } from './file.ts';

const CHECK_AGAIN_MS = 5 * 60_000;
const KEY_DIGEST = { pk: 'key', sk: 'digest' };
const PRIVATE = { mode: 0o600, flush: true };

/** Embedded state: `state.db` and `key`. A writer creates them at first use, and a reader finds them empty until then. */
export class StateFolder implements Disposable {
  readonly name: string;
  readonly #folder: string;
  readonly #path: string;
  readonly #readOnly: boolean;
  #open?: { file: StateFile; inode?: bigint; until: number };
  #checkpoint?: Promise<void>;
  /** Until the folder's own has been read, the one to give it. */
  #key: string = randomUUID() + randomUUID();

  /** Throws if there is state that cannot be used. */
  constructor(folder: string, readOnly = false) {
    this.#folder = resolve(folder);
    this.#path = join(this.#folder, 'state.db');
    this.#readOnly = readOnly;
    this.name = `the state in ${this.#folder}`;
    if (fs.existsSync(this.#path) || hasOldState(this.#folder)) this.use(() => {});
  }

  use<T>(work: (file: StateFile) => T): T {
    try {
      return work(this.#file());
    } catch (error) {
      throw explained(error, this.#folder);
    }
  }

  /** Writes that are made together share a checkpoint. */
  async write<T>(change: (file: StateFile) => T, { syncsLater = false } = {}): Promise<T> {
    const result = this.use((file) => file.write(change));
    this.#checkpoint ??= setImmediate().then(() => {
      this.#checkpoint = undefined;
      if (this.#open) this.use((file) => file.checkpoint());
    });
    // If it fails, so will the later write's.
    if (syncsLater) this.#checkpoint.catch(() => {});
    else await this.#checkpoint;
    return result;
  }

  /** The key of digests and of what is encrypted. A copy of `state.db` alone does not give it away. */
  key(): string {
    return this.use(() => this.#key);
  }

  [Symbol.dispose](): void {
    this.#open?.file[Symbol.dispose]();
    this.#open = undefined;
  }

  #file(): StateFile {
    const inodeNow = (): bigint | undefined => fs.statSync(this.#path, { bigint: true, throwIfNoEntry: false })?.ino;
    const [open, inode] = [this.#open, inodeNow()];
    if (open && open.inode === inode && open.until > Date.now()) return open.file;
    // The folder may have gone with a workspace that was swapped. The file that we hold open is then the only copy.
    if (open && !fs.existsSync(dirname(this.#folder))) return open.file;
    const rescued = inode === undefined ? open?.file.all() : undefined;
    const isAnother = inode === undefined ? !this.#readOnly && !this.#create(rescued) : inode !== open?.inode;
    this[Symbol.dispose]();
    if (open?.inode && isAnother) {
      throw new StateError(
        `${this.name} was replaced while in use; check its projects, and give it a lasting folder with --state`,
      );
    }
    using failure = new DisposableStack();
    const next = { inode: inodeNow(), file: failure.use(this.#connect(rescued)), until: Date.now() + CHECK_AGAIN_MS };
    this.#key = this.#keyOf(next.file);
    if (!this.#readOnly) next.file.expire();
    failure.move();
    this.#open = next;
    return next.file;
  }

  #connect(rescued?: Item[]): StateFile {
    // What is not a folder must not pass for empty state.
    if (fs.existsSync(this.#folder)) fs.readdirSync(this.#folder);
    if (!fs.existsSync(this.#path)) return new StateFile(':memory:', rescued ?? readOldState(this.#folder));
    settleOldState(this.#folder, this.#readOnly);
    try {
      fs.accessSync(this.#path, fs.constants.W_OK);
      return new StateFile(this.#path);
    } catch (error) {
      if (!this.#readOnly) throw error;
      // SQLite makes files beside the one that it reads, unless it is told that there is no log to mind.
      return new StateFile(
        new URL(sizeOf(`${this.#path}-wal`) ? '?mode=ro' : '?immutable=1', pathToFileURL(this.#path)),
      );
    }
  }

  /** False if another process was first. The file is made aside, so an empty or incomplete one is always damaged. */
  #create(rescued?: Item[]): boolean {
    const create = (items: Item[]): void => {
      for (const suffix of ['.new', '.new-journal', '-wal', '-shm']) fs.rmSync(this.#path + suffix, { force: true });
      fs.writeFileSync(`${this.#path}.new`, '', PRIVATE);
      new StateFile(`${this.#path}.new`, items)[Symbol.dispose]();
    };
    return this.#alone(() => {
      if (fs.existsSync(this.#path)) return false;
      if (rescued || !migrate(this.#folder, create)) create(rescued ?? []);
      fs.renameSync(`${this.#path}.new`, this.#path);
      return true;
    });
  }

  #keyOf(file: StateFile): string {
    const path = join(this.#folder, 'key');
    if (!fs.existsSync(path)) {
      if (this.#readOnly) return this.#key;
      this.#alone(() => {
        if (fs.existsSync(path)) return;
        fs.writeFileSync(`${path}.new`, this.#key, PRIVATE);
        file.write(() => file.put(digestOfKey(this.#key)));
        file.checkpoint();
        fs.renameSync(`${path}.new`, path);
      });
    }
    const key = fs.readFileSync(path, 'utf8');
    const stored = file.get(KEY_DIGEST)?.digest;
    if (stored ? stored !== digestOfKey(key).digest : !/^[\da-f-]{72}$/.test(key)) {
      throw new StateError(
        `${this.name} has a damaged key; restore ${path} from a backup, or move it away to get a new one`,
      );
    }
    if (!stored && !this.#readOnly) file.write(() => file.put(digestOfKey(key)));
    return key;
  }

  #alone<T>(work: () => T): T {
    const [lock, ignore] = [join(this.#folder, 'state.lock'), join(this.#folder, '.gitignore')];
    fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    // By name, because the folder may be one that the user keeps other things in.
    if (!sizeOf(ignore)) fs.writeFileSync(ignore, '/.gitignore\n/key\n/key.new\n/state.*\n', PRIVATE);
    if (!fs.existsSync(lock)) fs.writeFileSync(lock, '', PRIVATE);
    return withLock(lock, {}, work);
  }
}

function sizeOf(path: string): number {
  return fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

function digestOfKey(key: string): Item {
  return { ...KEY_DIGEST, digest: hash('sha256', `key ${key}`) };
}
