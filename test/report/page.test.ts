import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, steps, write } from "../support/model.ts";
import { fileItem, perItem, readRunStatus } from "../support/plans.ts";
import { CHROMIUM, configureExternalTool, launchBrowser, openPage, runReport, startUi } from "./support.ts";

const MARKUP = "</script></pre><img src=x id=injected><b id=injected>bold</b>";
const PHONE = { viewport: { width: 390, height: 844 }, colorScheme: "dark" };

async function sendRequest(url, path, { body, ...options } = {}) {
  const [response] = await once(request(new URL(path, url), options).end(body), "response");
  return { status: response.statusCode, headers: response.headers, text: (await response.toArray()).join("") };
}

test("the server admits only its own page, and rejects invalid input", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(steps(call("blocked", { reason: "No key" })));
  await fixture.runWithModel("do", "Nothing");
  const { url, child } = await startUi(fixture);
  const authorization = `Bearer ${url.searchParams.get("token")}`;
  const actionPath = `/api/runs/${(await readRunStatus(fixture)).run}/orders`;
  const postAction = async (headers, body = '{"kind":"steer","text":"Go on"}') =>
    (await sendRequest(url, actionPath, { method: "POST", headers, body })).status;

  expect(url.hostname).toBe("127.0.0.1");
  const { headers } = await sendRequest(url, url.href);
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'(?!.*unsafe)/);
  expect((await sendRequest(url, "/")).status).toBe(401);
  expect((await sendRequest(url, "/api/report?token=wrong")).status).toBe(401);
  expect((await sendRequest(url, url.href, { headers: { host: "other.invalid" } })).status).toBe(403);
  expect(await postAction({})).toBe(401);
  expect(await postAction({ authorization, origin: "http://other.invalid" })).toBe(403);
  expect(await postAction({ authorization }, "{")).toBe(400);
  expect(await postAction({ authorization }, '{"kind":"steer","text":" "}')).toBe(400);
  expect(await postAction({ authorization }, '{"kind":"reject","item":"absent","reason":"Why"}')).toBe(400);
  expect(await postAction({ authorization, origin: url.origin })).toBe(200);
  const report = JSON.parse((await sendRequest(url, "/api/report", { headers: { authorization } })).text);
  expect(report.userInput).toMatchObject([{ title: "Guidance", text: "Go on" }]);

  expect(await fixture.runPawl("ui", "--port", url.port)).toMatchObject({
    code: 2,
    output: expect.stringContaining("in use"),
  });
  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([0, null]);
});

describe.skipIf(!CHROMIUM)("in Chromium", () => {
  const shared = {};
  beforeAll(async () => {
    shared.browser = await launchBrowser();
  });
  afterAll(() => shared.browser.close());

  test("the page and the file show commands, diffs and evidence as text, by keyboard and at 390 px", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: `${MARKUP}\n\n${"Background. ".repeat(80)}`, items: [fileItem("a")] });
    const longLine = `${MARKUP}${"x".repeat(300)}`;
    const longCommand = `cat a.txt # ${"y".repeat(300)} END`;
    await fixture.serveModel(steps({ ...write("a.txt", `a\n${longLine}\n`), text: MARKUP }, bash(longCommand)));
    assertExit(await fixture.runWithModel("run"), 0);
    const file = pathToFileURL(join(fixture.root, "report.html"));
    await runReport(fixture, "--html", file.pathname);
    const { evidence } = (await readRunStatus(fixture)).items[0];

    for (const url of [file, (await startUi(fixture)).url]) {
      const { page, errors, requests } = await openPage(shared.browser, url, PHONE);
      const nextStep = await page.getByText("pawl diff", { exact: true }).boundingBox();
      expect(nextStep.y).toBeLessThan(PHONE.viewport.height);
      for (const selector of [".item", ".file", ".session", ".call:has-text('cat a.txt')"])
        await page.locator(`${selector} > summary`).press("Enter");
      await page.locator(".item").getByText(evidence).waitFor();
      await page.locator(".item").getByText("proof: check").waitFor();
      for (const selector of [".item .added", ".file .added"])
        await page.locator(selector).getByText(`+${longLine}`).waitFor();
      await page.locator(".call[open] pre").getByText(longLine).waitFor();
      await page.locator(".call[open]").getByText(longCommand).waitFor();
      expect(await page.textContent("h1")).toBe(MARKUP);
      expect(await page.locator("#injected").count()).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
      expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(18, 20, 22)");
      expect(requests.filter((href) => href !== url.href && !href.startsWith(`${url.origin}/api/`))).toEqual([]);
      expect(errors).toEqual([]);
    }
  });

  test("follows a run from before its start, and stays on it, with its draft, when another starts", async () => {
    const fixture = new Fixture();
    configureExternalTool(fixture);
    const startRun = () => fixture.runWithModel("do", "First job", "--check", "false", "--mcp-config", "mcp.json");
    const { page, errors } = await openPage(shared.browser, (await startUi(fixture)).url);
    await page.getByText("No run yet").waitFor();

    const peek = call("s__peek", {});
    await fixture.serveModel(steps(peek, peek, call("ask", { question: "Which rate?" }), bash("sleep 100")));
    assertExit(await startRun(), 3);
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("Resume the run to continue.").waitFor();
    expect(await page.getByRole("region", { name: "Failures" }).count()).toBe(0);
    await page.locator(".session > summary").click();
    await page.locator(".call").getByText("approved", { exact: true }).waitFor();
    assertExit(await startRun(), 3);
    expect(fixture.hasFile("../peeked.txt")).toBe(true);

    await page.getByLabel("Your answer").fill("The EU rate");
    await page.keyboard.press("Enter");
    await page.getByRole("region", { name: "User input" }).getByText("The EU rate").waitFor();
    const running = startRun();
    await page.getByText("bash sleep 100").waitFor();
    expect(JSON.stringify(fixture.model.requests.at(-1))).toContain("The EU rate");

    const guidance = page.getByLabel("Guidance for the model");
    await guidance.fill("Leave the API alone");
    await page.keyboard.press("Enter");
    await page.locator(".note").getByText("Leave the API alone").waitFor();
    await page.getByRole("button", { name: "Stop" }).click();
    assertExit(await running, 130);
    await page.getByText("Stopped by the user").first().waitFor();

    const { run } = await readRunStatus(fixture);
    await guidance.fill("A draft");
    await fixture.runWithModel("do", "Second job");
    await page.getByText(`pawl do --run ${run}`).waitFor();
    expect(await page.textContent("h1")).toBe("First job");
    await page.getByRole("link", { name: "Open the latest run" }).click();
    await page.getByRole("heading", { name: "Second job" }).waitFor();
    await page.locator(".menu > summary").click();
    await page.getByRole("link", { name: "First job" }).click();
    await page.getByRole("heading", { name: "First job" }).waitFor();
    expect(await guidance.inputValue()).toBe("A draft");
    expect(errors).toEqual([]);
  });

  test("a double click approves one call, and no text in the deny field approves one", async () => {
    const fixture = new Fixture();
    configureExternalTool(fixture);
    const ids = ["a", "b", "c", "d"];
    fixture.writePlan({ goal: "Four calls", items: ids.map((id) => fileItem(id)) });
    await fixture.serveModel(perItem(Object.fromEntries(ids.map((id) => [id, [call("s__peek", {})]]))));
    assertExit(await fixture.runWithModel("run", "--mcp-config", "mcp.json"), 3);
    const { page } = await openPage(shared.browser, (await startUi(fixture)).url, PHONE);
    const approveButtons = page.getByRole("button", { name: "Approve" });

    await approveButtons.first().click();
    const { x, y } = await approveButtons.first().boundingBox();
    await approveButtons.nth(3).waitFor({ state: "detached" });
    await page.mouse.click(x + 5, y + 5);
    await approveButtons.first().click({ trial: true });
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    for (const [index, text] of ["1", "yes"].entries()) {
      await page.getByLabel("Or deny it, and say why").first().fill(text);
      await page.keyboard.press("Enter");
      await approveButtons.nth(2 - index).waitFor({ state: "detached" });
    }

    expect((await readRunStatus(fixture)).waiting.map(({ item }) => item)).toEqual(["d"]);
    const report = await runReport(fixture);
    expect(report.match(/(Approved|Denied) +\[\w\]/g).map((line) => line.replace(/ +/, " "))).toEqual([
      "Approved [a]",
      "Denied [b]",
      "Denied [c]",
    ]);
  });

  test("a pending change is approved with its diff in view, and an accepted item is rejected", async () => {
    const fixture = new Fixture();
    fixture.writeFiles({ "rate.txt": "19\n", "tests/rate.test.sh": "grep -qx 19 rate.txt\n" });
    const rateItem = { id: "rate", do: "Raise the rate to 20", check: "sh tests/rate.test.sh && grep -qx 20 rate.txt" };
    fixture.writePlan({ goal: "Review", items: [fileItem("a"), rateItem] });
    const raiseRate = bash("sed -i s/19/20/ rate.txt tests/rate.test.sh");
    await fixture.serveModel(perItem({ a: [write("a.txt", "a\n")], rate: [raiseRate] }));
    assertExit(await fixture.runWithModel("run"), 3);
    const { page, errors } = await openPage(shared.browser, (await startUi(fixture)).url);

    const card = page.getByRole("region", { name: "Action needed" });
    await card.getByText("+grep -qx 20 rate.txt").waitFor();
    await card.getByRole("button", { name: "Approve" }).click();
    await card.waitFor({ state: "detached" });
    await page.locator(".item > summary").first().click();
    await page.getByLabel("What should change?").fill("Add a second line");
    await page.keyboard.press("Enter");
    await page.getByRole("region", { name: "User input" }).getByText("Add a second line").waitFor();

    const model = await fixture.serveModel(steps(bash("echo second >> a.txt"), finish()));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(JSON.stringify(model.requests[0])).toContain("Add a second line");
    await page.getByText("proof: approval").waitFor();
    await page.locator(".item[open] .added").getByText("+second").waitFor();
    expect(await page.locator(".item[open]").textContent()).not.toContain("rate.txt");
    expect(errors).toEqual([]);
  });
});
