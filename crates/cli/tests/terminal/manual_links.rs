//! Every relative link in the Markdown files leads to a file, and to a heading if it names one.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut page = Self::default();
        let mut heading = String::new();
        for event in Parser::new_ext(&fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading += &text,
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor_of(&heading)),
                _ => {}
            }
        }
        page.links.retain(|link| !link.contains(':'));
        page
    }
}

/// By GitHub's rule.
fn anchor_of(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
}

fn read_pages(folder: &Path, pages: &mut BTreeMap<PathBuf, Page>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ours = !name.starts_with('.') && !["target", "node_modules"].contains(&name.as_str());
        if is_ours && entry.file_type().unwrap().is_dir() {
            read_pages(&entry.path(), pages);
        } else if name.ends_with(".md") {
            pages.insert(entry.path(), Page::read(&entry.path()));
        }
    }
}

fn repository_and_its_pages() -> (PathBuf, BTreeMap<PathBuf, Page>) {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let mut pages = BTreeMap::new();
    read_pages(&repository, &mut pages);
    (repository, pages)
}

#[test]
fn every_link_and_anchor_resolves() {
    let (_, pages) = repository_and_its_pages();
    let mut broken = Vec::new();
    for (path, page) in &pages {
        for link in &page.links {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = |page: &Page| page.anchors.iter().any(|own| own == anchor);
            if !target.canonicalize().is_ok_and(|it| anchor.is_empty() || pages.get(&it).is_some_and(has_anchor)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let (repository, pages) = repository_and_its_pages();
    let links = &pages[&repository.join("README.md")].links;
    let manual: Vec<_> = pages.keys().filter(|path| path.starts_with(repository.join("docs"))).collect();
    assert!(!manual.is_empty());
    for path in manual {
        assert!(links.iter().any(|link| repository.join(link) == *path), "README.md lacks {}", path.display());
    }
}
