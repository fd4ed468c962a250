// An operator's visit in Chromium. Each line on stdout asks browser.rs to make something happen.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";

import axe from "axe-core";
import { chromium } from "playwright-core";

const [url, token] = process.argv.slice(2);
const MARKUP = `<img src=x onerror="document.title='run'"><script>alert(1)</script> <b>& bold</b>`;
const input = createInterface({ input: process.stdin });
const answers = input[Symbol.asyncIterator]();

/** Returns how many posts the channel then has. */
async function ask(request) {
  console.log(request);
  return Number((await answers.next()).value);
}

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
const complaints = [];

async function newPage(options) {
  const page = await (await browser.newContext(options)).newPage();
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("dialog", (dialog) => complaints.push(`a dialog: ${dialog.message()}`));
  page.on("request", (it) => it.url().startsWith(`${url}/`) || complaints.push(it.url()));
  page.on("console", (it) => /Content.Security.Policy/.test(it.text()) && complaints.push(it.text()));
  return page;
}

async function signIn(page, path, secret) {
  await page.goto(url + path);
  await page.getByLabel("Operator token").fill(secret);
  await page.keyboard.press("Enter");
}

/** In both colour schemes, on a desk and on a phone. */
async function checkAccessible(page) {
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [["dark", 360], ["light", 1280]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await page.evaluate(() => window.axe.run());
    const found = violations.flatMap((it) => it.nodes.map((node) => `${it.id}: ${node.html}`));
    assert.deepEqual(found, [], `${page.url()} in ${colorScheme}`);
    const pageWidth = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(pageWidth <= width, `${page.url()} is ${pageWidth} wide in ${width}`);
  }
}

async function watchABeaconEscalate(page) {
  await page.getByText("No beacons yet").waitFor();
  await page.evaluate(() => (window.wasNotReloaded = true));
  await page.keyboard.press("/");
  await page.keyboard.type("half typed");

  await ask(`send ${MARKUP}`);
  const row = page.getByRole("row").filter({ hasText: MARKUP });
  await row.getByText("0 of 3").waitFor();
  await row.getByRole("timer").filter({ hasText: /^29:\d\d$/ }).waitFor();
  assert.equal(await row.locator("img, script, b").count(), 0);
  assert.equal(await page.locator("input:focus").inputValue(), "half typed");

  await row.getByRole("link", { name: MARKUP }).focus();
  await ask("send A later beacon");
  await ask("echo");
  await row.getByText("3 of 3").waitFor();
  await ask("decide");
  await row.getByText("escalated").waitFor();
  assert.equal(await page.locator("a:focus").textContent(), MARKUP);
  assert.ok(await page.evaluate(() => window.wasNotReloaded));
  await checkAccessible(page);

  await page.keyboard.press("Enter");
  assert.equal(await page.locator("blockquote").textContent(), MARKUP);
  await checkAccessible(page);
}

async function approveIt(page) {
  await page.getByRole("link", { name: /^Review \d/ }).click();
  const held = page.getByRole("article").filter({ hasText: MARKUP });
  await held.waitFor();
  await checkAccessible(page);

  await ask("send It must not slide under the pointer");
  await page.getByText("This page has changed").waitFor();
  assert.equal(await page.getByRole("article").count(), 2);

  assert.equal(await ask("deliver"), 0);
  await held.getByRole("button", { name: "Approve for forum" }).click();
  await page.getByText("Approved.").waitFor();
  assert.equal(await ask("deliver"), 2, "the beacon and its summary");
}

async function readANote(page) {
  await ask(`note ${MARKUP}`);
  await page.getByRole("link", { name: "Inbox" }).click();
  const note = page.getByRole("link", { name: MARKUP });
  await note.waitFor();
  await checkAccessible(page);
  await note.click();
  await page.getByRole("definition").filter({ hasText: MARKUP }).waitFor();
  await checkAccessible(page);
}

async function rejectWithoutScript() {
  const page = await newPage({ javaScriptEnabled: false });
  await signIn(page, "/review", token);
  await page.getByRole("button", { name: "Reject for forum" }).first().click();
  await page.getByText("Rejected.").waitFor();
  await page.getByRole("link", { name: "Beacons" }).click();
  await page.getByRole("searchbox").fill("later");
  await page.getByRole("button", { name: "Search" }).click();
  await page.getByText("Found 1 in 3 beacons").waitFor();
  assert.equal(await ask("deliver"), 2);
}

try {
  const page = await newPage();
  await signIn(page, "/", "not the token");
  await page.getByRole("alert").waitFor();
  await checkAccessible(page);
  await signIn(page, "/", token);
  await watchABeaconEscalate(page);
  assert.equal(await page.evaluate(() => document.cookie), "");
  await approveIt(page);
  await readANote(page);
  await rejectWithoutScript();
  for (const path of ["channels", "agents", "patterns", "actions"]) {
    await page.goto(`${url}/${path}`);
    await checkAccessible(page);
  }

  // The cookie alone, which every port of this host is sent, must not be enough to act.
  const withCookie = await page.request.post(`${url}/review`, { form: {} });
  assert.equal(withCookie.status(), 403);

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Operator token").waitFor();
  assert.equal((await page.goto(url)).status(), 401);
  assert.deepEqual(complaints, []);
} finally {
  await browser.close();
  input.close();
}
