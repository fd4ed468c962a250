// Starts the `emulate` package's GitHub on a free loopback port, and prints its address.

import { env, stdout } from "node:process";
import { URL } from "node:url";

import { createEmulator } from "emulate";

/** @type {import("emulate").Emulator} */
const emulator = await createEmulator({
  service: "github",
  hostname: "127.0.0.1",
  port: 0,
  seed: {
    tokens: {
      [env.GITHUB_EMULATOR_ORIGIN_TOKEN]: { login: "origin", scopes: ["repo"] },
      [env.GITHUB_EMULATOR_ALLY_TOKEN]: { login: "ally", scopes: ["repo"] },
    },
    github: { users: [{ login: "origin" }, { login: "ally" }] },
  },
});

stdout.write(`http://127.0.0.1:${new URL(emulator.url).port}\n`);
