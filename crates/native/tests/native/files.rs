use std::{fs, time::Duration};

use purser_core::{ManifestStore, SavedManifest};
use purser_native::{ManifestFolder, SystemClock};
use purser_protocol::{Clock, MetaHash};
use serde_json::{Value, json};

use crate::assert_private;

fn saved(manifest: &str) -> Value {
    json!({
        "schema_version": 3,
        "lease_uuid": "019b0000-0000-7000-8000-000000000001",
        "deployed_at_iso": "2027-01-15T08:00:00.000Z",
        "deployed_at_unix": 1_800_000_000,
        "chain_id": "test",
        "image": "a",
        "size": "s",
        "meta_hash_hex": MetaHash::of(manifest.as_bytes()),
        "format": "single",
        "manifest_json": manifest,
    })
}

#[tokio::test]
async fn a_manifest_is_saved_privately_and_only_with_its_own_hash() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("manifests")).unwrap();
    let store = ManifestFolder::new(folder.path());
    let path = folder.path().join("manifests/019b0000-0000-7000-8000-000000000001.json");
    let on_disk = || fs::read_to_string(&path).unwrap().parse::<Value>().unwrap();
    for manifest in [r#"{"image":"é"}"#, r#"{"image":"a"}"#] {
        let answer = store.save(&serde_json::from_value(saved(manifest)).unwrap()).await.unwrap();
        assert_eq!((answer.as_str(), on_disk()), (path.to_str().unwrap(), saved(manifest)));
    }
    assert_private(folder.path());

    let mut altered: SavedManifest = serde_json::from_value(saved("{}")).unwrap();
    altered.manifest_json.push(' ');
    assert!(store.save(&altered).await.unwrap_err().to_string().contains("does not match its hash"));
    assert_eq!(on_disk(), saved(r#"{"image":"a"}"#));

    let blocked = ManifestFolder::new(&path).save(&serde_json::from_value(saved("{}")).unwrap()).await;
    assert!(blocked.unwrap_err().to_string().starts_with("cannot save"));
}

#[tokio::test]
async fn the_clock_counts_what_it_sleeps() {
    let (before, pause) = (SystemClock.elapsed(), Duration::from_millis(2));
    SystemClock.sleep(pause).await;
    assert!(SystemClock.elapsed() >= before + pause);
    assert_ne!(SystemClock.random(), SystemClock.random());
}
