import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

/** A Content Security Policy that allows no script, style or request. */
export const BASE_POLICY = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'";

/** Reads a file that the build writes next to this module. */
export const readAsset = (name: "page.css" | "page.js"): string => readFileSync(new URL(name, import.meta.url), "utf8");

/** Returns the policy source that allows the inline script or style `text`. */
export const createHashSource = (text: string): string =>
  `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** `head` and `body` are markup, and are not escaped. */
export const createHtmlDocument = (head: string, style: string, body: string): string => `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
${head}
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>${body}</body>
</html>
`;
