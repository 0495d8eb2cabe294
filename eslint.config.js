const js = require('@eslint/js');
const globals = require('globals');
const typescript = require('typescript-eslint');

// Imports point down this list and never up. `index` and `offload` are files, the rest are folders.
const LAYERS = [
  ['cli', 'testing'],
  ['selftest'],
  ['index', 'offload'],
  ['algorithms'],
  ['language'],
  ['compiler'],
  ['c'],
  ['openmp'],
  ['runtime'],
  ['liboffload', 'libomptarget'],
  ['memory'],
  ['schedule'],
  ['emulator'],
  ['ir', 'toolchain'],
  ['bindings'],
  ['image'],
  ['core'],
];

function layerRule(name, depth) {
  const isFile = name === 'index' || name === 'offload';
  const folder = name === 'bindings' ? name : `lib/${name}`;
  const above = LAYERS.slice(0, depth).flat();
  const patterns = [];
  if (above.length > 0) {
    patterns.push({
      regex: `^${isFile ? '\\./' : '(\\.\\./)+(lib/)?'}(${above.join('|')})(/|$)`,
      message: `${name} may import only the layers below it; see docs/architecture.md.`,
    });
  }
  if (name !== 'bindings') patterns.push({ regex: '^koffi', message: 'Only bindings/ imports koffi.' });
  return {
    files: [isFile ? `${folder}.ts` : `${folder}/**/*.ts`],
    rules: { 'no-restricted-imports': ['error', { patterns }] },
  };
}

module.exports = typescript.config(
  { ignores: ['dist', 'coverage', '.sysroot'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    // A `using` declaration needs a name even where only its disposal matters.
    rules: { '@typescript-eslint/no-unused-vars': ['error', { varsIgnorePattern: '^_' }] },
  },
  {
    files: ['lib/**/*.ts', 'bindings/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: __dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // An async function without an await turns a refusal into a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  LAYERS.flatMap((names, depth) => names.map((name) => layerRule(name, depth))),
  { files: ['**/*.js', '**/*.cjs', 'test/**'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  { files: ['test/**', '**/*.test.*'], languageOptions: { globals: globals.jest } },
);
