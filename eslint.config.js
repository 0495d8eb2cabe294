const js = require('@eslint/js');
const globals = require('globals');
const typescript = require('typescript-eslint');
const layers = require('./scripts/eslint-layers');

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
    plugins: { own: { rules: { layers } } },
    rules: {
      'own/layers': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // An async function without an await turns a refusal into a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  {
    files: ['lib/**/*.ts'],
    rules: { 'no-restricted-imports': ['error', { name: 'koffi', message: 'Only bindings/ imports koffi.' }] },
  },
  { files: ['**/*.js', '**/*.cjs', 'test/**'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  { files: ['test/**', '**/*.test.*'], languageOptions: { globals: globals.jest } },
);
