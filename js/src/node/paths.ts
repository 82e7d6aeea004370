// Where the caller's files are.
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";

import { invalid } from "../errors.js";

/**
 * The path that `setting` gives, in which a leading `~` is the home folder. Whatever else was written for a shell to
 * expand would become a folder's name, with a new journal in it, so it is refused.
 */
export function wholePath(setting: string, path: string): string {
  if (/^~($|[/\\])/.test(path)) return join(homedir(), path.slice(1));
  if (/^[~$%"']/.test(path)) {
    throw invalid(
      `${setting} starts with \`${path.charAt(0)}\`, which only a shell would understand`,
      "give a whole path, or one that starts with `~/`; for a folder that is named so, start with `./`",
    );
  }
  return resolve(path);
}

/** The user's folder for purser's data. It does not depend on the working folder, so a later run finds it again. */
export function defaultDataFolder(): string | undefined {
  const { XDG_DATA_HOME: data } = process.env;
  if (data && isAbsolute(data)) return join(data, "purser");
  try {
    const home = homedir();
    return isAbsolute(home) ? join(home, ".local", "share", "purser") : undefined;
  } catch {
    // A container's user may have no home folder at all.
    return undefined;
  }
}

/** PATH without its relative folders, one of which could be the project's own. */
export function trustedPath(): string {
  return (process.env.PATH ?? "").split(delimiter).filter(isAbsolute).join(delimiter) || "/usr/bin";
}
