//! Images and files that come with a prompt. Their bytes go to the agent, and never into an event.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The image formats that every vendor's models read.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Clone)]
pub(crate) struct Attachment {
    pub(crate) label: AttachmentLabel,
    pub(crate) kind: AttachmentKind,
    pub(crate) content: Bytes,
}

/// An attachment, without its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct AttachmentLabel {
    pub(crate) name: String,
    pub(crate) media_type: String,
    pub(crate) bytes: usize,
}

/// The sorts of attachment. An agent takes some of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum AttachmentKind {
    /// PNG, JPEG, GIF or WebP.
    Image,
    Pdf,
    /// Any other file that is UTF-8.
    Text,
    /// Any other file.
    Binary,
}

impl Attachment {
    pub(crate) fn new(name: String, media_type: String, content: Bytes) -> Self {
        let kind = match media_type.as_str() {
            image if IMAGE_TYPES.contains(&image) => AttachmentKind::Image,
            "application/pdf" => AttachmentKind::Pdf,
            _ if str::from_utf8(&content).is_ok() && !content.contains(&0) => AttachmentKind::Text,
            _ => AttachmentKind::Binary,
        };
        Self { label: AttachmentLabel { name, media_type, bytes: content.len() }, kind, content }
    }

    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.content)
    }

    /// Empty unless its kind is text.
    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.content).unwrap_or_default()
    }

    /// A text file as a part of the prompt, for an agent that has no other place for one.
    pub(crate) fn quoted(&self) -> String {
        format!("<attached_file name={:?}>\n{}\n</attached_file>\n", self.label.name, self.text())
    }
}

/// Why an agent that takes only `taken` cannot be given `attachments`.
pub(crate) fn check_kinds(attachments: &[Attachment], taken: &[AttachmentKind]) -> Result<(), String> {
    let Some(Attachment { label, kind, .. }) = attachments.iter().find(|it| !taken.contains(&it.kind)) else {
        return Ok(());
    };
    let kinds: Vec<_> = taken.iter().map(AttachmentKind::to_string).collect();
    let takes = if kinds.is_empty() { "no attachments".to_owned() } else { format!("only {}", kinds.join(", ")) };
    Err(format!(
        "the attachment {:?} is of the kind {kind}, and this agent takes {takes}; put the file in the working folder \
         and name it in the prompt",
        label.name
    ))
}
