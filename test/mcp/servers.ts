import { resolve } from "node:path";

export const createNodeServer = (...args) => ({ command: process.execPath, args });
export const MISBEHAVING_SERVER = resolve("test/mcp/misbehaving-server.mjs");
export const getReferenceServer = (name) => resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
