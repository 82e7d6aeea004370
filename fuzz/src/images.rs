//! Image references.

use purser_protocol::manifest::ImageRef;

use crate::assert_printable;

const PASSWORD: &str = "hunter2";

/// A reference reads back from its full form, its parts are safe in a URL, and no error repeats a password.
pub(crate) fn check(text: &str) {
    match text.parse::<ImageRef>() {
        Ok(image) => {
            let shown = image.to_string();
            assert_eq!(shown.parse::<ImageRef>().ok().as_ref(), Some(&image), "{shown}");
            assert!(shown.len() <= text.len() + "docker.io/library/".len());
            // The parts go into a registry's URL, where each must stay what it is.
            let holds_only =
                |part: &str, signs: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
            assert!(holds_only(image.registry(), "._-:[]") && holds_only(image.path(), "._-/"), "{shown}");
            assert!(holds_only(image.tag().unwrap_or_default(), "._-"), "{shown}");
            assert!(image.path().split('/').chain(image.tag()).all(|part| !matches!(part, "" | "." | "..")), "{shown}");
        }
        Err(error) => assert_printable(&error.to_string()),
    }
    let error = format!("user:{PASSWORD}@{text}").parse::<ImageRef>().err();
    match error {
        Some(error) => assert!(!error.to_string().contains(PASSWORD)),
        // Then `user` is the image, the password its tag and the text its digest.
        None => assert!(text.starts_with("sha256:")),
    }
}
