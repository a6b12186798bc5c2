import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const PAGES = { "/": ["index.html", "text/html"], "/checkout.js": ["checkout.js", "text/javascript"] };

createServer((request, response) => {
  const [file, type] = PAGES[new URL(request.url, "http://shop").pathname] ?? [];
  if (!file) return response.writeHead(404).end();
  response.writeHead(200, { "content-type": type }).end(readFileSync(new URL(`public/${file}`, import.meta.url)));
}).listen(8300, "127.0.0.1");
