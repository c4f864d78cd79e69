//! What the pages refer to still exists: other pages, their headings, and the product's messages.

// These read the checkout, which the second user of `scripts/test` cannot.
mod as_root {
    use std::fs;
    use std::path::Path;

    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::super::pages;

    /// The words that stand for a name in a quoted message.
    const PLACEHOLDERS: [&str; 7] = ["NAME", "HOST", "PORT", "KEY", "FOLDER", "TOOL", "…"];

    /// The anchors that GitHub gives a page's headings.
    fn anchors(page: &str) -> Vec<String> {
        let (mut anchors, mut heading) = (Vec::new(), None::<String>);
        for event in Parser::new(page) {
            match event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::Text(text) | Event::Code(text) => {
                    let kept = text.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
                    heading.iter_mut().for_each(|heading| heading.extend(kept.clone()));
                }
                Event::End(TagEnd::Heading(_)) => {
                    anchors.extend(heading.take().map(|it| it.to_lowercase().replace(' ', "-")));
                }
                _ => {}
            }
        }
        anchors
    }

    fn leads_somewhere(page: &Path, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        let has_anchor = |text: String| anchors(&text).iter().any(|it| it == anchor);
        target.exists() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor))
    }

    #[test]
    fn every_link_leads_to_a_file_and_a_heading() {
        let (mut broken, mut checked) = (Vec::new(), 0);
        for page in pages::paths() {
            let text = fs::read_to_string(&page).unwrap();
            for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
                if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) =
                    event
                    && !dest_url.contains("://")
                {
                    checked += 1;
                    if !leads_somewhere(&page, &dest_url) {
                        broken.push(format!("{}: {dest_url}", page.display()));
                    }
                }
            }
        }
        assert!(checked > 100 && broken.is_empty(), "{broken:#?}");
    }

    /// The library's code without its comments and tests, and with each string on one line.
    fn source(folder: &Path) -> String {
        let mut code = String::new();
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                code += &source(&path);
            } else if path.extension().is_some_and(|it| it == "rs") {
                let text = fs::read_to_string(path).unwrap();
                let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
                for line in lines.map(str::trim_start).filter(|line| !line.starts_with("//")) {
                    code += &line.strip_suffix('\\').unwrap_or(line).replace("\\\"", "\"");
                }
            }
        }
        code
    }

    /// A message is put together from several strings, which meet at names and at a few joints.
    fn parts_missing(message: &str, source: &str) -> Vec<String> {
        let joints = PLACEHOLDERS.iter().chain(&[": ", "; ", ", because ", ", and ", "this call "]);
        let split = joints.fold(message.to_owned(), |text, joint| text.replace(joint, "\n"));
        let parts = split.lines().map(|part| part.trim_matches(|c: char| !c.is_alphanumeric()));
        parts.filter(|part| !source.contains(part)).map(str::to_owned).collect()
    }

    #[test]
    fn every_quoted_message_is_in_the_source() {
        let source = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("lib"));
        let blocks = pages::all().into_iter().flat_map(|(_, blocks)| blocks);
        let quotes: Vec<_> = blocks.filter(|block| block.label == "messages").collect();
        let missing: Vec<_> =
            quotes.iter().flat_map(|it| parts_missing(&it.text, &source)).collect();
        assert!(quotes.len() > 20 && missing.is_empty(), "{missing:#?}");

        let reworded = "NAME: withheld: it is no approved thing";
        assert_eq!(parts_missing(reworded, &source), ["it is no approved thing"]);
    }
}
