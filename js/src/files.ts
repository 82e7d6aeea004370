import { platform } from "#platform";

import { invalid } from "./errors.js";
import type { Files } from "./platform.js";

/** The file system, which `feature` needs. */
export function files(feature: string, instead: string): Files {
  if (!platform.files) throw invalid(`${feature} needs the file system of Node.js, which is not here`, instead);
  return platform.files;
}
