//! Reading the body of `/execute`.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use bytes::Bytes;
use memchr::memmem;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    Api,
    bodies::{AttachmentBody, Execute},
    extract::{body_too_large, parse_body},
    guard::keep_key_out,
};
use crate::{
    attachment::{Attachment, AttachmentKind},
    config::Limits,
    ids::{IdempotencyKey, SessionId},
    refusal::{Code, Refusal},
    session::{Submission, TurnRequest},
    store::Idempotency,
};

const MAX_ATTACHMENTS: usize = 20;
/// Of a model, an idempotency key, and an attachment's name and type.
const MAX_NAME_BYTES: usize = 256;

/// Base64 takes four bytes for three, and some programs break it into lines.
pub(super) fn max_body_bytes(limits: &Limits) -> usize {
    limits.max_body_bytes.get().saturating_add(limits.max_attachment_bytes.saturating_mul(3) / 2)
}

pub(super) fn too_large(limits: &Limits) -> Refusal {
    let (limit, attachment_limit) = (limits.max_body_bytes, limits.max_attachment_bytes);
    let message = format!(
        "a prompt's attachments may hold {attachment_limit} bytes together, and the rest of the body {limit} bytes; \
         put a larger file in the working folder and name it in the prompt"
    );
    Refusal::new(Code::BodyTooLarge, message).details(json!({"limit": limit, "attachment_limit": attachment_limit}))
}

/// `header_key` is the `Idempotency-Key` header.
pub(super) fn read(api: &Api, body: Bytes, header_key: Option<String>) -> Result<(SessionId, Submission), Refusal> {
    let (length, limit) = (body.len(), api.limits.max_body_bytes.get());
    if length > limit && memmem::find(&body, b"\"attachments\"").is_none() {
        return Err(body_too_large(limit));
    }
    let Execute {
        prompt,
        agent: kind,
        session_id,
        agent_session_id,
        cwd,
        model,
        permission_mode,
        queue,
        must_exist,
        idempotency_key,
        attachments,
    } = parse_body(&body)?;
    drop(body);
    let attachments = attachments.unwrap_or_default();
    // In JSON, a line break takes two bytes, and so may a slash.
    let in_body = |data: &str| data.len() + data.bytes().filter(|byte| b"\r\n/".contains(byte)).count();
    if length.saturating_sub(attachments.iter().map(|it| in_body(&it.data)).sum()) > limit {
        return Err(body_too_large(limit));
    }
    if prompt.trim().is_empty() {
        return Err(Refusal::invalid("`prompt` is empty"));
    }
    keep_key_out(api, "prompt", &prompt)?;
    let model = model.filter(|model| !model.is_empty());
    model.iter().try_for_each(|model| check_name(api, "model", model))?;
    let request = TurnRequest { prompt, kind, cwd, model, permission_mode: permission_mode.unwrap_or_default() };
    let attachments = read_attachments(api, attachments)?;

    let key = either(idempotency_key, header_key, "`idempotency_key` and the header `Idempotency-Key`")?;
    key.iter().try_for_each(|key| check_name(api, "idempotency_key", key))?;
    let key = key.map(|key| IdempotencyKey::new(key.as_bytes()));
    let idempotency = key.map(|key| Idempotency { key, fingerprint: fingerprint(&request, &attachments) });
    let named = either(session_id, agent_session_id, "`session_id` and `agent_session_id`")?;
    let id = named.or(key.as_ref().map(SessionId::for_key)).unwrap_or_else(SessionId::random);
    let may_queue = queue.unwrap_or_default();
    let must_exist = must_exist.unwrap_or_default();
    Ok((id, Submission { request, attachments, may_queue, must_exist, idempotency }))
}

fn read_attachments(api: &Api, bodies: Vec<AttachmentBody>) -> Result<Vec<Attachment>, Refusal> {
    if bodies.len() > MAX_ATTACHMENTS {
        return Err(Refusal::invalid(format!("a prompt can have at most {MAX_ATTACHMENTS} attachments")));
    }
    let (mut attachments, mut room) = (Vec::new(), api.limits.max_attachment_bytes);
    for (place, AttachmentBody { name, media_type, mut data }) in bodies.into_iter().enumerate() {
        let field = |name: &str| format!("attachments[{place}].{name}");
        check_name(api, &field("name"), &name)?;
        check_name(api, &field("media_type"), &media_type)?;
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        if !media_type.contains('/') {
            return Err(Refusal::invalid(format!("`{}` must be a type such as image/png", field("media_type"))));
        }
        data.retain(|letter| !letter.is_ascii_whitespace());
        let content = BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('=')).map_err(|error| {
            Refusal::invalid(format!(
                "`{}` must be the file in base64, with no `data:` before it: {error}",
                field("data")
            ))
        })?;
        if content.is_empty() {
            return Err(Refusal::invalid(format!("`{}` is empty", field("data"))));
        }
        room = room.checked_sub(content.len()).ok_or_else(|| too_large(&api.limits))?;
        let attachment = Attachment::new(name, media_type, content.into());
        if attachment.kind == AttachmentKind::Text {
            keep_key_out(api, &field("data"), attachment.text())?;
        }
        attachments.push(attachment);
    }
    Ok(attachments)
}

fn check_name(api: &Api, field: &str, name: &str) -> Result<(), Refusal> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Refusal::invalid(format!("`{field}` must be one line of 1 to {MAX_NAME_BYTES} bytes")));
    }
    keep_key_out(api, field, name)
}

/// A value that a client can send in two ways.
fn either<T: PartialEq>(one: Option<T>, other: Option<T>, names: &str) -> Result<Option<T>, Refusal> {
    match (one, other) {
        (Some(one), Some(other)) if one != other => Err(Refusal::invalid(format!("{names} differ; send one of them"))),
        (one, other) => Ok(one.or(other)),
    }
}

/// It is stored, so a later release must work out the same for the same request.
fn fingerprint(request: &TurnRequest, attachments: &[Attachment]) -> [u8; 32] {
    let TurnRequest { prompt, kind, cwd, model, permission_mode } = request;
    let labels: Vec<_> = attachments.iter().map(|it| (&it.label.name, &it.label.media_type, it.label.bytes)).collect();
    let mut hash = Sha256::new_with_prefix(json!([prompt, kind, cwd, model, permission_mode, labels]).to_string());
    attachments.iter().for_each(|attachment| hash.update(&attachment.content));
    hash.finalize().into()
}
