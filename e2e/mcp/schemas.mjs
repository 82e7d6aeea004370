// Whether one JSON Schema accepts everything that another accepts.

const NOTES = ["$schema", "description", "title"];

/** Why `ours` may refuse a value that `theirs` accepts; empty if it cannot. An unknown keyword is a reason. */
export function narrowings(ours, theirs, path = "$") {
  if (theirs.anyOf) return theirs.anyOf.flatMap((branch) => narrowings(ours, branch, path));
  const unless = (holds, keyword) => (holds ? [] : [`${path}: ${keyword}`]);
  return Object.entries(ours).flatMap(([keyword, value]) => {
    switch (keyword) {
      case "anyOf":
        return unless(value.some((branch) => narrowings(branch, theirs, path).length === 0), keyword);
      case "type":
        return unless(value === theirs.type || (value === "number" && theirs.type === "integer"), keyword);
      case "enum":
        return unless(theirs.enum?.every((choice) => value.includes(choice)), keyword);
      case "required":
        return unless(value.every((name) => theirs.required?.includes(name)), keyword);
      case "minimum":
        return unless(theirs.minimum >= value, keyword);
      case "maximum":
        return unless(theirs.maximum <= value, keyword);
      case "items":
        return narrowings(value, theirs.items ?? {}, `${path}[]`);
      case "properties":
        return Object.entries(value).flatMap(([name, schema]) => {
          const known = theirs.properties?.[name];
          if (!known && theirs.additionalProperties === false) return [];
          return narrowings(schema, known ?? {}, `${path}.${name}`);
        });
      default:
        return unless(NOTES.includes(keyword), keyword);
    }
  });
}
