//! An app spec as an argument, described for a reader who has not seen its page.

use schemars::{Schema, SchemaGenerator, json_schema};

/// The usual keys of a spec. The spec's own check gives exact errors, so few types are stated here.
pub fn spec_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "properties": {
            "size": {"type": "string", "description": "The name of a machine size from the catalog, such as docker-nano."},
            "skuUuid": {"type": "string", "description": "The exact size, by id, when several share a name."},
            "providerUuid": {"type": "string", "description": "The provider to use when several offer the size."},
            "image": {"description": "String. The public container image of a one-container app. Give this and `port`, or `services`."},
            "port": {"description": "Integer. The TCP port that `image` listens on. It is published over HTTPS."},
            "env": {"description": "Object of strings: environment variables. The provider can read them."},
            "command": {"description": "List of strings that replaces the image's ENTRYPOINT."},
            "args": {"description": "List of strings that replaces the image's CMD."},
            "health_check": {"description": r#"Object, such as {"test": ["CMD", "true"], "interval": "30s"}."#},
            "services": {"description": r#"Object of named containers, such as {"web": {"image": "nginx:1.27", "ports": {"80/tcp": {}}}}. Each may have env, command, args, health_check, expose, depends_on, size and replicas. They reach each other by name. Every port in `ports` is public; `expose` is private."#},
            "customDomain": {"description": "String. A domain name of the user's own to attach."},
            "serviceName": {"description": "String. With `services`, the one that `customDomain` leads to."},
        },
    })
}
