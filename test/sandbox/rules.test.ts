import fc from "fast-check";
import { expect, test } from "vitest";
import { getCommandPermission } from "../../src/sandbox/rules.ts";

const rules = { allow: ["ls", "echo", "git status", "npm run test*"], ask: ["make deploy"], deny: ["git push"] };

test.each([
  ["ls -l | echo 'git push' && git status >out.txt 2>&1", "allow"],
  ["timeout 5 npm run test:unit", "allow"],
  ["bash -c 'ls; ls'", "allow"],
  ["lsof", "ask"],
  ["./ls", "ask"],
  ["./env ls", "ask"],
  ["PATH=. ls", "ask"],
  ["ls; python3 a.py", "ask"],
  ["echo x >>~/.profile", "ask"],
  ["ls 'unclosed", "ask"],
  ["ls && /usr/bin/git  'push' origin", "deny"],
  ['echo "$(git push)"', "deny"],
  ["echo `git push` <(ls)", "deny"],
  ["cat <<E\n$(git push)\nE", "deny"],
  ["if ls; then for a in b; do (git push); done; fi", "deny"],
  ["env A=1 nice -n 5 sh -ec 'eval git push'", "deny"],
  ["sudo -u someone git push", "deny"],
  ["git -C sub push", "deny"],
  ["find . -exec git push \\;", "deny"],
  ["rm -rf ~", "deny"],
])("%j is %s when the default is ask", (command, expected) => {
  expect(getCommandPermission(command, rules, "ask")).toBe(expected);
});

test.each([
  ["python3 a.py; rm -rf build; [ -f a ]", "allow"],
  ["make deploy", "ask"],
  ["sudo ls", "ask"],
  ["$TOOL push", "ask"],
  ["cat script | sh", "ask"],
  ["rm -r ../other", "ask"],
])("%j is %s when the default is allow", (command, expected) => {
  expect(getCommandPermission(command, rules, "allow")).toBe(expected);
});

test("nothing that follows a denied command overrides the denial", () => {
  const rest = fc.string({ unit: fc.constantFrom(..."ls $(){}[]<>|&;'\"`\\\n#=") });
  const property = fc.property(rest, (text) => getCommandPermission(`git push\n${text}`, rules, "allow") === "deny");
  fc.assert(property, { seed: 1, numRuns: 500 });
});
