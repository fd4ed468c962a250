// Usage: node inspect.mjs (transaction | item) FILE
// Prints what Arweave's own libraries make of signed bytes. It makes no request.
import console from "node:console";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { argv } from "node:process";

const require = createRequire(import.meta.url);
const arweave = require("arweave").init({ host: "127.0.0.1" });

/**
 * @typedef {object} Report
 * @property {boolean} valid
 * @property {string} id
 * @property {string} address
 * @property {Record<string, string>} tags
 * @property {string} data
 */

/**
 * @param {Buffer} bytes
 * @returns {Promise<Report>}
 */
async function transaction(bytes) {
  const signed = arweave.transactions.fromRaw(JSON.parse(bytes.toString()));
  // The signature covers the data only through its root, which `verify` does not recompute.
  const rebuilt = arweave.transactions.fromRaw({ format: 2 });
  await rebuilt.prepareChunks(signed.data);
  const text = arweave.utils.b64UrlToString;
  return {
    valid: rebuilt.data_root === signed.data_root && (await arweave.transactions.verify(signed)),
    id: signed.id,
    address: await arweave.wallets.ownerToAddress(signed.owner),
    tags: Object.fromEntries(signed.tags.map(({ name, value }) => [text(name), text(value)])),
    data: arweave.utils.bufferToString(signed.data),
  };
}

/**
 * @param {Buffer} bytes
 * @returns {Promise<Report>}
 */
async function item(bytes) {
  const { DataItem } = require("@dha-team/arbundles");
  const signed = new DataItem(bytes);
  return {
    valid: await signed.isValid(),
    id: signed.id,
    address: await arweave.wallets.ownerToAddress(signed.owner),
    tags: Object.fromEntries(signed.tags.map(({ name, value }) => [name, value])),
    data: signed.rawData.toString(),
  };
}

const [kind, file] = argv.slice(2);
console.log(JSON.stringify(await { transaction, item }[kind](readFileSync(file))));
