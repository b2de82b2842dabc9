/** `<ACCOUNT_NUMBER>`, and what Terraform or a CI system was to fill: `${role_arn}`, `${{role_arn}}`. */
const BLANK = /<[A-Z][A-Z\d_-]+>|\$\{\{?[\w.-]+\}\}?/g;

/** What an example has left to fill in, each once. */
export function blanksIn(text: string): string[] {
  return [...new Set(text.match(BLANK))];
}
