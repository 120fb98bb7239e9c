//! Every link leads to a file of the project, and to a heading in it.

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::{Page, text_until};

/// As GitHub makes them from the headings.
fn anchors(page: &Page) -> Vec<String> {
    let mut events = page.events();
    let mut anchors = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            let title = text_until(&mut events, TagEnd::Heading(level)).to_lowercase().replace(' ', "-");
            anchors
                .push(title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""));
        }
    }
    anchors
}

#[test]
fn no_link_is_broken() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for event in page.events() {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor =
                |target| anchor.is_empty() || anchors(&Page::open(target)).contains(&anchor.into());
            if !(target.exists() && has_anchor(target)) {
                broken.push(format!("{}: {dest_url}", page.name()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
