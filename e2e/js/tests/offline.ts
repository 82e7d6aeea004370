// The image check is on by default, so a test that forgot to turn it off would ask a public registry.
// With this file imported, no name but `localhost` resolves, and an attempt fails the test's process.
import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import { isIP } from "node:net";

for (const resolver of [dns, dns.promises]) {
  const { lookup } = resolver;
  const lookUpOnlyThisMachine = (name: string, ...rest: unknown[]) => {
    if (name === "localhost" || isIP(name)) return Reflect.apply(lookup, resolver, [name, ...rest]);
    process.exitCode = 1;
    console.error(`a test tried to reach ${name}`);
    throw new Error(`${name} is not this machine`);
  };
  Object.assign(resolver, { lookup: lookUpOnlyThisMachine });
}
syncBuiltinESMExports();
