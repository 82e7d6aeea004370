/** Calls a callback, if it is there, as a method of its object. */
export async function invoke(callbacks: object, name: string, args: unknown[]): Promise<unknown> {
  return Reflect.get(callbacks, name)?.apply(callbacks, args);
}

/** Calls a callback that only observes, so that its failure cannot change the outcome. */
export function tell(callbacks: object, name: string, argument: unknown): void {
  invoke(callbacks, name, [argument]).catch((error: unknown) => {
    console.warn(`purser: the \`${name}\` callback failed, which changes nothing`, error);
  });
}
