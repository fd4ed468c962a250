// Checks a JSON file of exchanges against GitHub's OpenAPI description. Prints the operations
// that were used; or, on standard error, one line for each exchange that is wrong, and fails.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import process from "node:process";

import Ajv from "ajv";
import addFormats from "ajv-formats";

/**
 * @typedef {object} Exchange
 * @property {string} method
 * @property {string} path
 * @property {Record<string, string>} query
 * @property {string} request
 * @property {number} status
 * @property {string} response
 */

const description = createRequire(import.meta.url)("@octokit/openapi/generated/api.github.com.json");

// GitHub's guides give these for every route, and the description lists them for some only.
const ANY_ROUTE = {
  304: { $ref: "#/components/responses/not_modified" },
  401: { $ref: "#/components/responses/requires_authentication" },
  403: { $ref: "#/components/responses/forbidden" },
  429: { $ref: "#/components/responses/forbidden" },
};

/**
 * A copy with each `$ref` replaced by what it names, and in the JSON Schema that Ajv reads.
 * @param {any} node
 * @returns {any}
 */
function resolved(node) {
  if (Array.isArray(node)) return node.map(resolved);
  if (node === null || typeof node !== "object") return node;
  if (node.$ref) {
    return resolved(node.$ref.split("/").slice(1).reduce((at, key) => at[key], description));
  }
  const { nullable, ...rest } = node;
  const copy = Object.fromEntries(Object.entries(rest).map(([key, it]) => [key, resolved(it)]));
  return nullable ? { anyOf: [copy, { type: "null" }] } : copy;
}

const bodies = addFormats(new Ajv({ strict: false }));
const parameters = addFormats(new Ajv({ strict: false, coerceTypes: true }));
const operations = new Map();

/**
 * Where two routes match, as `issues/comments` and `issues/{issue_number}` do, the literal wins.
 * @param {Exchange} exchange
 */
function operationOf({ method, path }) {
  const placeholders = (/** @type {string} */ route) => route.split("{").length;
  const [route] = Object.keys(description.paths)
    .filter((it) => new RegExp(`^${it.replaceAll(/\{.*?\}/g, "[^/]+")}$`).test(path))
    .sort((a, b) => placeholders(a) - placeholders(b));
  const operation = description.paths[route]?.[method.toLowerCase()];
  if (!operation) throw new Error("no such operation");
  if (!operations.has(operation.operationId)) {
    const responses = { ...ANY_ROUTE, ...operation.responses };
    operations.set(operation.operationId, resolved({ ...operation, responses }));
  }
  return operations.get(operation.operationId);
}

/**
 * @param {Ajv} ajv
 * @param {string} name
 * @param {object} schema
 * @param {unknown} value
 */
function check(ajv, name, schema, value) {
  if (!ajv.validate(schema, value)) throw new Error(ajv.errorsText(ajv.errors, { dataVar: name }));
}

/**
 * @param {string} name
 * @param {{content?: Record<string, {schema: object}>} | undefined} described
 * @param {string} text
 */
function checkBody(name, described, text) {
  const schema = described?.content?.["application/json"]?.schema;
  if (schema) check(bodies, name, schema, JSON.parse(text));
  else if (text) throw new Error(`the ${name} should have no body`);
}

/** @param {Exchange} exchange */
function checkExchange(exchange) {
  const operation = operationOf(exchange);
  for (const [name, value] of Object.entries(exchange.query)) {
    const parameter = operation.parameters?.find((it) => it.in === "query" && it.name === name);
    if (!parameter) throw new Error(`unknown parameter ${name}`);
    check(parameters, name, parameter.schema, value);
  }
  checkBody("request", operation.requestBody, exchange.request);
  const response = operation.responses[exchange.status];
  if (!response) throw new Error(`status ${exchange.status} is not described`);
  checkBody("response", response, exchange.response);
}

for (const exchange of JSON.parse(readFileSync(process.argv[2], "utf8"))) {
  try {
    checkExchange(exchange);
  } catch (error) {
    process.stderr.write(`${exchange.method} ${exchange.path}: ${error.message}\n`);
    process.exitCode = 1;
  }
}
process.stdout.write([...operations.keys()].sort().join("\n"));
