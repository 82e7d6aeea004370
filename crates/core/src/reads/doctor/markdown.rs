//! A report as Markdown. Strangers' text is escaped, so it cannot become a link, an image or HTML.

use purser_protocol::{
    manifest::Service,
    text::{clean, clean_to},
};

use super::{Finding, examine::Examination};

pub(super) fn render(seen: &Examination, findings: &[Finding]) -> String {
    let lease = &seen.lease;
    let name = seen.app.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let mut lines = vec![format!("# {name}lease {}", lease.uuid), String::new()];
    let advice = |finding: &Finding| finding.remedy.as_ref().map(|remedy| format!("What to do: {remedy}."));
    if let Some((diagnosis, rest)) = findings.split_first() {
        lines.push(format!("**{}**", escape(&diagnosis.message)));
        lines.extend(advice(diagnosis).map(|advice| format!("\n{advice}")));
        lines.push("\n## Findings\n".to_owned());
        for finding in rest {
            let advice = if diagnosis.covers_remedy_of(finding) {
                None
            } else {
                advice(finding).map(|advice| format!(" {advice}"))
            };
            lines.push(format!("- {:?}: {}{}", finding.topic, escape(&finding.message), advice.unwrap_or_default()));
        }
    }
    lines.push("\n## Lease\n".to_owned());
    lines.push(format!("- State: {}", lease.state));
    lines.push(format!("- Provider: {}", lease.provider_uuid));
    lines.push(format!("- Created: {:.0}", lease.created_at));
    lines.extend(lease.ended_at.map(|ended| format!("- Ended: {ended:.0}")));
    for (item, size) in lease.items.iter().zip(&seen.app.sizes) {
        let service = clean(item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME));
        let domain = item.custom_domain.as_deref().map_or("none".to_owned(), |domain| clean_to(domain, 253));
        lines.push(escape(&format!("- Service {service}: {} x {size}; domain: {domain}", item.quantity)));
    }
    for (container, text) in seen.logs() {
        lines.push(format!("\n## Log of {}\n", escape(&container)));
        // An indented block has no fence for a log to close.
        lines.extend(text.lines().map(|line| format!("    {line}")));
    }
    lines.join("\n") + "\n"
}

fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "\\`*_[]<>&!".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
