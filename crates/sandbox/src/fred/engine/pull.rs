//! Pulling an image, and telling how far it is.

use std::{collections::HashMap, pin::pin, time::Duration};

use bollard::{models::CreateImageInfo, query_parameters::CreateImageOptions};
use futures_util::TryStreamExt;
use purser_protocol::manifest::ImageRef;
use tokio::time::{Instant, interval_at, timeout};

use super::{Engine, Trouble};

const LIMIT: Duration = Duration::from_secs(300);
const REPORT_EVERY: Duration = Duration::from_secs(3);

impl Engine {
    /// Like Fred, it gives the registry no credentials.
    pub(super) async fn pull(&self, image: &ImageRef) -> Result<(), Trouble> {
        let options = CreateImageOptions {
            from_image: Some(format!("{}/{}", image.registry(), image.path())),
            // Without a tag, an engine pulls all that there are.
            tag: Some(image.digest().or(image.tag()).unwrap_or("latest").to_owned()),
            ..Default::default()
        };
        self.say(format!("pulling {image}"));
        let follow = async {
            let mut events = pin!(self.docker.create_image(Some(options), None, None));
            let (mut layers, mut ticks) = (Layers::default(), interval_at(Instant::now() + REPORT_EVERY, REPORT_EVERY));
            loop {
                tokio::select! {
                    event = events.try_next() => match event? {
                        Some(event) => layers.note(event),
                        None => return Ok(()),
                    },
                    _ = ticks.tick() => self.say(format!("pulling {image}: {}", layers.summary())),
                }
            }
        };
        let outcome = timeout(LIMIT, follow).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Trouble::Refused("it took over five minutes".to_owned())));
        self.say(match &outcome {
            Ok(()) => format!("pulled {image}"),
            Err(trouble) => format!("cannot pull {image}: {trouble}"),
        });
        outcome
    }
}

/// Each layer's bytes so far and in all, and whether it has arrived.
#[derive(Default)]
struct Layers(HashMap<String, (i64, i64, bool)>);

impl Layers {
    fn note(&mut self, event: CreateImageInfo) {
        let (Some(id), Some(status)) = (event.id, event.status) else { return };
        let detail = event.progress_detail.unwrap_or_default();
        match &*status {
            "Pulling fs layer" | "Waiting" => _ = self.0.entry(id).or_default(),
            "Downloading" => _ = self.0.insert(id, (detail.current.unwrap_or(0), detail.total.unwrap_or(0), false)),
            "Download complete" | "Already exists" | "Pull complete" => {
                let (current, total, has_arrived) = self.0.entry(id).or_default();
                (*current, *has_arrived) = (*total.max(current), true);
            }
            _ => {}
        }
    }

    fn summary(&self) -> String {
        if self.0.is_empty() {
            return "waiting for the registry".to_owned();
        }
        let bytes = self.0.values().fold(0, |sum: i64, (current, ..)| sum.saturating_add(*current));
        let arrived = self.0.values().filter(|(.., has_arrived)| *has_arrived).count();
        format!("{arrived} of {} layers, {} MB so far", self.0.len(), bytes / 1_000_000)
    }
}

#[test]
fn progress_counts_layers_and_downloaded_bytes() {
    let mut layers = Layers::default();
    assert_eq!(layers.summary(), "waiting for the registry");
    for event in [
        r#"{"id": "1.27", "status": "Pulling from library/nginx"}"#,
        r#"{"id": "a", "status": "Downloading", "progressDetail": {"current": 1000000, "total": 30000000}}"#,
        r#"{"id": "b", "status": "Downloading", "progressDetail": {"current": 2000000, "total": 9000000}}"#,
        r#"{"id": "c", "status": "Waiting"}"#,
        r#"{"id": "a", "status": "Download complete"}"#,
        r#"{"id": "a", "status": "Extracting", "progressDetail": {"current": 5, "total": 30000000}}"#,
    ] {
        layers.note(serde_json::from_str(event).unwrap());
    }
    assert_eq!(layers.summary(), "1 of 3 layers, 32 MB so far");
}
