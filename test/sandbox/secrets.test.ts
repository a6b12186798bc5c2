import { generateKeyPairSync } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BoundedOutput } from "../../src/sandbox/process/bounded-output.ts";
import { containsRedaction, createRedactor, findSecrets } from "../../src/sandbox/secrets.ts";
import { Fixture } from "../support/fixture.ts";

test("finds secrets in the environment and in .env files as people save them", () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    ".env": '\uFEFFAPI_KEY=first-value-1\r\n# note\r\nexport DB_PASSWORD="second value" # why\r\nPORT=8080\r\n',
    "apps/web/.env.local": "DATABASE_URL=postgres://app:third-value@db/app\nSTRIPE=a1B2c3D4e5F6g7H8i9J0k1L2\n",
    ".env.example": "API_KEY=sample-value",
  });
  expect(findSecrets(fixture.dir, { GH_TOKEN: "fourth-value", npm_config__authToken: "fifth-value" }).sort()).toEqual(
    ["first-value-1", "second value", "third-value", "a1B2c3D4e5F6g7H8i9J0k1L2", "fourth-value", "fifth-value"].sort(),
  );
});

test.each([
  ["a # in the value", "DB_PASSWORD=ab#the-secret\n", "ab#the-secret"],
  ["a name that is set again", "API_TOKEN=the-secret\r\nAPI_TOKEN=another-one\r\n", "the-secret"],
  ["a line that is commented out", "# API_TOKEN='the secret' # for staging\n", "the secret"],
  ["a line after stray text", "  # public keys\nPUBLIC_\nAPI_KEY = the-secret # note\n", "the-secret"],
  ["a connection string around it", "DB=Server=db;Password=the-secret;Port=1\n", "the-secret"],
  ["a colon as the separator", "API_KEY: the-secret\n", "the-secret"],
  ["one of its lines shown alone", 'API_KEY="first line\nsecond line"\n', "second line"],
  ["a value of several lines", 'API_KEY="the\nsecret"\n', "the\nsecret"],
])("redacts a .env file's secret with %s", (_, text, secret) => {
  const fixture = new Fixture();
  fixture.writeFiles({ ".env": text });
  expect(createRedactor(findSecrets(fixture.dir, {}))(`(${secret})`)).toBe("([pawl:masked])");
});

test("finds the logins of git and of package managers, also from a subdirectory of a linked worktree", () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    "app/.npmrc": "//packages.example/:_authToken=first-value\r\n_password=$FROM_OUTSIDE\r\nalways-auth=true\r\n",
    "app/.netrc": "machine a.example login someone password second-value\n",
  });
  fixture.initRepository();
  fixture.runGit("remote", "add", "origin", "https://someone:third-value@git.example/x.git");
  fixture.runGit("config", "http.extraheader", "AUTHORIZATION: basic Zm91cnRoLXZhbHVl");
  fixture.runGit("worktree", "add", "-q", "../linked");
  for (const workspace of [fixture.dir, `${fixture.root}/linked/app`])
    expect(findSecrets(workspace, {}).sort()).toEqual([
      "Zm91cnRoLXZhbHVl",
      "first-value",
      "second-value",
      "third-value",
    ]);
});

test("finds secrets in credential files, in ignored configuration and at any depth", () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    ".gitignore": "secrets.*\n*.tfvars\n.env\nconfig.local.*\n",
    "secrets.json":
      '\uFEFF{"db":{"password":"first \\"value\\""},"stripe":"a1B2c3D4e5F6g7H8i9J0k1L2","region":"eu-west-1"}',
    "deploy/secrets.yaml": "service:\r\n  api-key: second-value # staging\r\n  name: inventory\r\n",
    "deploy/prod.tfvars": 'db_password = "third-value"\nurl = "postgres://app:fourth-value@db/app"\n',
    "a/b/c/d/e/f/g/.env": "API_KEY=fifth-value\n",
    "config.local.toml": "[mail]\npassword = 'sixth-value'\n",
    "secrets.example.json": '{"password":"sample-value"}',
  });
  fixture.initRepository();
  fixture.writeFiles({ "config.json": '{"password":"not-ignored"}' });
  expect(findSecrets(fixture.dir, {}).sort()).toEqual(
    [
      'first "value"',
      "a1B2c3D4e5F6g7H8i9J0k1L2",
      "second-value",
      "third-value",
      "fourth-value",
      "fifth-value",
      "sixth-value",
    ].sort(),
  );
});

test("a value that the committed source or a path contains is no secret", () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    ".env": "A_PASSWORD=bookshop\nB_PASSWORD=devpass\nC_PASSWORD=only-in-env\nD_PASSWORD=uncommitted\n",
    "bookshop/price.py": "RATE = 1\n",
    "compose.yaml": "command: login devpass --user librarian\n",
  });
  fixture.initRepository();
  fixture.writeFiles({ "notes.txt": "uncommitted", "only-in-env": "" });
  expect(findSecrets(fixture.dir, { PGPASSWORD: "librarian" })).toEqual(["only-in-env", "uncommitted"]);
});

test("a line of a key file is redacted on its own", () => {
  const fixture = new Fixture();
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  fixture.writeFiles({ "certs/server.key": key });
  expect(createRedactor(findSecrets(fixture.dir, {}))(key.split("\n")[1])).toBe("[pawl:masked]");
});

test("a comment in a .env file is no setting", () => {
  const fixture = new Fixture();
  fixture.writeFiles({ ".env": "# Auth: GitHub\n" });
  expect(findSecrets(fixture.dir, {})).toEqual([]);
});

test("ignores values that are not secrets", () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    ".env": "APP_NAME=inventory-service\nDEBUG=true\nDB_PASSWORD=postgres\nURL=http://localhost:3000/api\n",
  });
  const env = {
    PWD: "/Users/Someone/Code",
    SSH_AUTH_SOCK: "/tmp/ssh-XXab/agent.1",
    MAX_TOKENS: "100000",
    TOKENIZERS_PARALLELISM: "enabled",
    GIT_AUTHOR_NAME: "Some Body",
    KEYBOARD: "dvorak",
    SIGNING_KEY: "./keys/dev.pem",
    SORT_KEY: "created_at",
    OPENAI_API_KEY: "not-needed",
  };
  expect(findSecrets(fixture.dir, env)).toEqual([]);
});

test("redacts known values in their common encodings, provider tokens and private keys", () => {
  const secret = 'p@ss "word" (1)+';
  const redact = createRedactor([secret]);
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).trim();
  const truncatedKey = key.slice(0, key.lastIndexOf("\n"));
  for (const text of [secret, encodeURIComponent(secret), `ghp_${"a1".repeat(18)}`, key, truncatedKey]) {
    expect(redact(`<${text}>`)).toBe("<[pawl:masked]>");
  }
  expect(redact(JSON.stringify([secret, key]))).toBe('["[pawl:masked]","[pawl:masked]"]');
  const code = 'if (pem.startsWith("-----BEGIN PRIVATE KEY-----")) task-runner-with-a-long-name-of-many-parts';
  expect(redact(code)).toBe(code);
  expect([containsRedaction(redact(secret)), containsRedaction(code)]).toEqual([true, false]);
  expect(createRedactor(["masked"])("[pawl:masked]")).toBe("[pawl:masked]");
});

test("no fragment of a secret remains, however output is chunked and truncated", () => {
  const secret = "QWERTYUIOPASDFGHJKLZ";
  const redact = createRedactor([secret]);
  const sizes = [fc.nat(40), fc.nat(6000), fc.integer({ min: 7, max: 70_000 })] as const;
  const property = fc.property(...sizes, (gap, repeats, chunk) => {
    const bytes = Buffer.from(`start${`${secret}${"é".repeat(gap)}`.repeat(repeats)}end`);
    const capture = new BoundedOutput(1000, 1000);
    for (let at = 0; at < bytes.length; at += chunk) capture.add(bytes.subarray(at, at + chunk));
    expect(capture.getRedactedText(redact)).toMatch(/^start[^A-Z]*end$/);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
