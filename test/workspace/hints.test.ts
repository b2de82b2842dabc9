// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Terraform's blanks are spelled so
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { suggestion } from '../../lib/workspace/issues.ts';
import { loadWorkspace } from '../../lib/workspace/load.ts';
import { parseOutsideProject, workspaceProjects } from '../../lib/workspace/project.ts';
import { describeWarning, warningsOf } from '../../lib/workspace/warnings.ts';
import { type Files, writeWorkspace } from '../support/workspace.ts';

const appWith = (text: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\ndata: { a: "${text}" }`;

function folderWith(settings: object, files: Files = {}): string {
  const config = {
    templates: 't',
    domains: { dev: {} },
    projects: { a: {} },
    clusters: { east: { kubeconfig: { file: 'k' } } },
    ...settings,
  };
  return writeWorkspace({ 'kubestamp.yaml': JSON.stringify(config), 't/a.yaml': appWith('{{ quotaCpu }}'), ...files });
}

test.each<[object, Files, RegExp[]]>([
  [{ projectValues: ['quotaCpu'] }, { 't/b.yaml': `# {{project}}\n${appWith('{{instance}} {{ project }}')}` }, []],
  [{ projects: { a: { values: { quotacpu: '1' } } } }, {}, [/^projects.a.values: .*"quotacpu"; write "quotaCpu"/]],
  [{ projectValues: ['x'], profiles: { f: { function: { lambda: 'f' } } } }, {}, []],
  [{ projectValues: ['x', 'y'], profiles: { f: { function: { lambda: 'f', values: ['x'] } } } }, {}, [/uses "y"/]],
  [
    { projectValues: ['x'], profiles: { h: { helm: { chart: 'c', values: 'v.yaml' } } } },
    { 'c/Chart.yaml': 'name: c', 'v.yaml': 'a: {{ x }}\nb: "{{x }}"' },
    [/^v.yaml:2: \{\{x \}\} lacks the spaces/],
  ],
  [{ rollout: [{ clusters: 'tier=prod' }] }, {}, [/^rollout\[0\].clusters: .* matches no cluster/]],
  [{}, { 't/b.yaml': appWith('{{project}}') }, [/^t\/b.yaml:4: /]],
  [{}, { 't/b.yaml': '# later' }, [/^t\/b.yaml: holds no object/]],
  [{ values: { role: 'arn:<ACCOUNT_NUMBER>' } }, {}, [/^values.role: still holds <ACCOUNT_NUMBER>/]],
  [{ values: { role: '${id}/${{name}}' } }, {}, [/^values.role: still holds \$\{id\};/, /holds \$\{\{name\}\};/]],
  [{}, { 't/b.yaml': `# <NAME>\n${appWith('<ID> ${id}')}` }, [/^t\/b.yaml:5: still holds <ID>/, /holds \$\{id\}/]],
  [{}, { 't/b.yaml': `${appWith('${HOME} ${id}')} # not a blank: \${HOME}` }, [/^t\/b.yaml:4: still holds \$\{id\}/]],
  [{ projects: {} }, {}, [/no tenant is rendered/]],
])('%j with %j warns of %s', async (settings, files, patterns) => {
  const workspace = await loadWorkspace(folderWith(settings, files));
  expect(warningsOf(workspace, workspaceProjects(workspace.config)).map(describeWarning)).toEqual(
    patterns.map((pattern) => expect.stringMatching(pattern)),
  );
});

test.each([
  [{ projects: { team01: { quotaCpu: 8 } } }, 'put it under "values"'],
  [{ projects: ['a', 'b'] }, 'write each as "NAME: {}"'],
])('%j is refused with the form that was meant', async (settings, advice) => {
  await expect(loadWorkspace(folderWith(settings))).rejects.toThrow(advice);
});

test('a subfolder points to its workspace', async () => {
  const folder = folderWith({});
  await expect(loadWorkspace(join(folder, 't'))).rejects.toThrow(`the workspace is in ${folder}:`);
});

test('only a near name is suggested', async () => {
  expect(suggestion('nope', ['late', 'vision'])).toBe('; choose from late, vision');
  const { config } = await loadWorkspace(folderWith({ projectValues: ['quotaCpu'] }));
  expect(() => parseOutsideProject({ id: 'b', values: { quotacpu: 1 } }, config)).toThrow('did you mean "quotaCpu"?');
});
