import js from "@eslint/js";
import globals from "globals";

const textStaysText = "Users' text must stay text: build nodes, or set textContent.";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "smart"],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-syntax": [
        "error",
        { selector: "AssignmentExpression[left.property.name=/^(inner|outer)HTML$/]", message: textStaysText },
        { selector: "CallExpression[callee.property.name='insertAdjacentHTML']", message: textStaysText },
      ],
    },
  },
];
