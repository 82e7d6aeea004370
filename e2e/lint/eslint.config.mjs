// run.sh copies this beside the packages that it imports.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const CONSOLE = "crates/console/page/**";
const MARKUP = "/^(innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|createContextualFragment|srcdoc)$/";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { ignores: [CONSOLE], languageOptions: { globals: globals.nodeBuiltin } },
  ...typescript.configs.strict.map((config) => ({ ...config, files: ["**/*.ts", "**/*.mts"] })),
  // These hand functions to a page.
  { files: ["e2e/browser/**", "e2e/remote/phone.test.mjs"], languageOptions: { globals: globals.browser } },
  {
    files: [CONSOLE],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": ["error", { selector: `Identifier[name=${MARKUP}]`, message: "Text must stay text." }],
    },
  },
];
