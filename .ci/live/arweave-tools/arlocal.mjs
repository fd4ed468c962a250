// Starts arlocal on a free loopback port, with its data in the current directory, and writes its
// URL to file descriptor 3.
import { once } from "node:events";
import { writeSync } from "node:fs";
import { resolve } from "node:path";

import arlocal from "arlocal";

const local = new arlocal.default(undefined, false, resolve("data"));

// Left alone, arlocal listens on every interface.
const listen = local.app.listen.bind(local.app);
local.app.listen = () => listen(0, "127.0.0.1");

await local.start();
if (!local.server.listening) await once(local.server, "listening");
// This guard splits the path at "/tx", and so hides each transaction whose id starts with "tx".
const { stack } = local.router.stack.find((route) => route.stack[0].name === "txAccessMiddleware");
const [guard] = stack;
stack[0] = (context, next) => (context.path.startsWith("/tx/tx") ? next() : guard(context, next));
// The chain is thrown away, and syncing each of a post's ten writes would take most of the time.
await local.connection.raw("PRAGMA synchronous = OFF");
await local.connection.raw("PRAGMA journal_mode = MEMORY");

/** @type {import("node:net").AddressInfo} */
const { address, port } = local.server.address();
writeSync(3, `http://${address}:${port}\n`);
