//! Browser servers, from the entries in their READMEs. Each may reach only one page on loopback.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{entry, file_with};
use crate::egress::site::Site;
use crate::packages::real::trust;
use crate::support::{
    CONFIRM_CALLS_ONLY, Client, Run, World, assert_has, assert_lacks, is_error, need, need_program,
    text_of,
};

const CHROMIUM: &str = "/usr/lib/chromium";

fn has_what_it_needs() -> bool {
    need_program("npm") && need(Path::new(CHROMIUM).is_dir(), "Debian's chromium")
}

fn page() -> (Site, String) {
    let site = Site::web(("127.0.0.1", 0), |_, wire| {
        wire.reply("Content-Type: text/html\r\n", "<title>spring tide</title>")
    });
    let url = format!("http://localhost:{}/", site.port);
    (site, url)
}

/// Imports and approves the package as `web`, with only `site` listed, and opens a session.
fn browser(world: &World, package: &str, site: &Site) -> Client {
    world.set_config(CONFIRM_CALLS_ONLY);
    file_with(world, json!({"web": {"command": "npx", "args": [package]}}));
    let network = format!("web=localhost:{}", site.port);
    trust(world, &["import", "client.json", "--network", &network]).ok();
    assert_eq!(entry(world, "web")["network"], json!([&network[4..]]));
    trust(world, &["approve", "web", "--yes", "--accept-hints"]).ok();
    world.session(&["web"])
}

#[track_caller]
fn succeeds(session: &mut Client, tool: &str, arguments: Value) -> String {
    let result = session.call(tool, arguments);
    assert!(!is_error(&result), "{result}\n{}", session.stderr());
    text_of(&result)
}

fn has_a_picture(folder: &Path) -> bool {
    let files = fs::read_dir(folder).unwrap().flatten();
    files.flat_map(|file| fs::read(file.path())).any(|bytes| bytes.starts_with(b"\x89PNG"))
}

#[test]
#[ignore = "needs scripts/test"]
fn a_confined_browser_takes_a_screenshot_and_cannot_reach_an_unlisted_page() {
    if !has_what_it_needs() {
        return;
    }
    let (world, (listed, url), (unlisted, other_url)) = (World::new(), page(), page());
    let mut session = browser(&world, "@playwright/mcp@0.0.86", &listed);
    assert_eq!(entry(&world, "web")["tools"]["browser_navigate"]["ask"], "session");
    assert_has(&succeeds(&mut session, "browser_navigate", json!({"url": url})), "spring tide");
    succeeds(&mut session, "browser_take_screenshot", json!({}));
    assert!(has_a_picture(&world.data.join("saved/web/output")));

    let refused = session.call("browser_navigate", json!({"url": other_url}));
    assert_has(&text_of(&refused), "ERR_CONNECTION_REFUSED");
    assert_eq!(unlisted.connections(), 0);
    // The control: the same page loads once it is listed.
    trust(&world, &["allow", "web", &format!("localhost:{}", unlisted.port), "--yes"]).ok();
    let loaded = succeeds(&mut session, "browser_navigate", json!({"url": other_url}));
    assert_has(&loaded, "spring tide");
    assert_lacks(&session.stderr(), "met its");
}

#[test]
#[ignore = "needs scripts/test"]
fn chrome_devtools_saves_a_screenshot_where_it_is_easy_to_find() {
    if !has_what_it_needs() {
        return;
    }
    let (world, (site, url)) = (World::new(), page());
    let mut session = browser(&world, "chrome-devtools-mcp@1.13.0", &site);
    assert_has(&succeeds(&mut session, "new_page", json!({"url": url})), "spring tide");
    succeeds(&mut session, "take_screenshot", json!({"pageId": 2, "filePath": "tide.png"}));
    assert!(has_a_picture(&world.data.join("saved/web")));
}

/// Debian's build stands in for Playwright's download, in the folders that Playwright uses.
#[test]
#[ignore = "needs scripts/test"]
fn a_browser_in_playwrights_cache_is_found_and_mounted_read_only() {
    if !has_what_it_needs() {
        return;
    }
    let (world, (site, url)) = (World::new(), page());
    let folder = ".cache/ms-playwright/chromium-1200/chrome-linux64";
    let installed = world.home.join(folder);
    fs::create_dir_all(&installed).unwrap();
    // Once root has run Chromium, its folder holds one that only root can read.
    let copy = r#"find "$0"/* -maxdepth 0 -readable -exec cp -r -t "$1" {} +"#;
    world.program("sh").args(["-c", copy, CHROMIUM]).arg(&installed).run().ok();
    fs::rename(installed.join("chromium"), installed.join("chrome")).unwrap();

    let mut session = browser(&world, "@playwright/mcp@0.0.86", &site);
    let entry = entry(&world, "web");
    assert_eq!(entry["host_mounts"], json!([format!("~/{folder}:read")]));
    assert_has(&entry["args"].to_string(), &format!("{folder}/chrome"));
    assert_has(&succeeds(&mut session, "browser_navigate", json!({"url": url})), "spring tide");
}
