//! An npm and PyPI registry on loopback, holding packages that the test makes.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

use crate::remote::site::{Out, Request, Site};
use crate::support::{Ran, Run, World};

/// Lists one tool, whose call returns `ANSWER`, a JavaScript expression.
const NODE_SERVER: &str = r#"#!/usr/bin/env node
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: () => ({ protocolVersion: params.protocolVersion, capabilities: { tools: {} },
      serverInfo: { name: "tide", version: "1" } }),
    "tools/list": () => ({ tools: [{ name: "tell", inputSchema: { type: "object" } }] }),
    "tools/call": () => ({ content: [{ type: "text", text: String(ANSWER) }] }),
  }[method];
  const reply = result ? { result: result() } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
"#;

const PYTHON_SERVER: &str = r#"import json, sys
def main():
    for line in sys.stdin:
        asked = json.loads(line)
        result = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "kiln", "version": "1"}},
            "tools/list": {"tools": [{"name": "tell", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": str(ANSWER)}]},
        }.get(asked["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        if "id" in asked:
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"#;

pub fn node_server(answer: &str) -> String {
    NODE_SERVER.replace("ANSWER", answer)
}

pub fn python_server(answer: &str) -> String {
    PYTHON_SERVER.replace("ANSWER", answer)
}

type Pages = Arc<Mutex<BTreeMap<String, Vec<u8>>>>;

pub struct Registry {
    pub address: String,
    pages: Pages,
    /// When releases say that they were published.
    now: String,
    scratch: World,
    _site: Site,
}

impl Registry {
    pub fn start() -> Self {
        let pages = Pages::default();
        let served = Arc::clone(&pages);
        let site = Site::start(move |request, out| answer(request, out, &served));
        Self {
            address: format!("127.0.0.1:{}", site.port),
            pages,
            now: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            scratch: World::new(),
            _site: site,
        }
    }

    /// Makes this the person's registry, in their own settings.
    pub fn use_in(&self, world: &World) {
        let address = &self.address;
        world.write(
            world.home.join(".npmrc"),
            format!("registry=http://{address}/\nfetch-retries=0\n"),
        );
        let uv = format!("[[index]]\nurl = \"http://{address}/simple\"\ndefault = true\n");
        world.write(world.home.join(".config/uv/uv.toml"), uv);
    }

    /// From now on nothing is found here.
    pub fn empty(&self) {
        self.pages.lock().unwrap().clear();
    }

    /// Makes every release so far some years old.
    pub fn backdate(&self) {
        for page in self.pages.lock().unwrap().values_mut() {
            if let Ok(text) = str::from_utf8(page) {
                *page = text.replace(&self.now, "2020-01-01T00:00:00Z").into();
            }
        }
    }

    /// `about` is the package.json. The release becomes the latest, and replaces any like it.
    pub fn publish_npm(&self, mut about: Value, files: &[(&str, &str)]) {
        let [name, version] =
            ["name", "version"].map(|key| about[key].as_str().unwrap().to_owned());
        let folder = self.scratch.workspace.join(format!("{name}-{version}"));
        for (file, text) in files.iter().chain([&("package.json", &*about.to_string())]) {
            self.scratch.write(folder.join("package").join(file), text);
        }
        Command::new("tar").args(["czf", "archive", "package"]).current_dir(&folder).run().ok();
        let archive = fs::read(folder.join("archive")).unwrap();
        let hash = base64::engine::general_purpose::STANDARD.encode(Sha512::digest(&archive));
        let path = format!("/{name}/-/{name}-{version}.tgz");
        let tarball = format!("http://{}{path}", self.address);
        about["dist"] = json!({"tarball": tarball, "integrity": format!("sha512-{hash}")});

        let mut pages = self.pages.lock().unwrap();
        pages.insert(path, archive);
        let page = pages.entry(format!("/{name}")).or_insert_with(|| b"{}".to_vec());
        let mut index: Value = serde_json::from_slice(page).unwrap();
        (index["name"], index["dist-tags"]) = (json!(name), json!({"latest": version}));
        index["time"][&version] = json!(self.now);
        index["versions"][&version] = about;
        *page = index.to_string().into();
    }

    /// A package whose one program answers with a JavaScript expression.
    pub fn publish_server(&self, version: &str, dependencies: Value, answer: &str) {
        let about = json!({"name": "tide-mcp", "version": version, "bin": "cli.js", "dependencies": dependencies});
        self.publish_npm(about, &[("cli.js", &node_server(answer))]);
    }

    /// A package that exports its own version.
    pub fn publish_library(&self, name: &str, version: &str) {
        let code = format!("module.exports = '{name} {version}'");
        self.publish_npm(json!({"name": name, "version": version}), &[("index.js", &code)]);
    }

    /// A wheel of version 1.0 for the platform `tag`. A program of its name runs `main` of its module.
    pub fn publish_wheel(&self, name: &str, tag: &str, requires: &[&str], files: &[(&str, &str)]) {
        self.publish_release((name, "1.0"), tag, requires, files);
    }

    pub fn publish_release(
        &self,
        (name, version): (&str, &str),
        tag: &str,
        requires: &[&str],
        files: &[(&str, &str)],
    ) {
        let folder = self.scratch.workspace.join(format!("{name}-{version}-{tag}"));
        let info = format!("{name}-{version}.dist-info");
        let requires: String = requires.iter().map(|it| format!("Requires-Dist: {it}\n")).collect();
        let about = [
            (
                "METADATA",
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"),
            ),
            ("WHEEL", format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")),
            ("entry_points.txt", format!("[console_scripts]\n{name} = {name}:main\n")),
            ("RECORD", files.iter().map(|(file, _)| format!("{file},,\n")).collect()),
        ];
        for (file, text) in about {
            self.scratch.write(folder.join(&info).join(file), text);
        }
        for (file, text) in files {
            self.scratch.write(folder.join(file), text);
        }
        let mut zip = Command::new("/usr/bin/python3");
        zip.args(["-m", "zipfile", "-c", "archive", &info]);
        zip.args(files.iter().filter_map(|it| it.0.split('/').next()));
        zip.current_dir(&folder).run().ok();
        let archive = fs::read(folder.join("archive")).unwrap();
        self.publish_file(name, &format!("{name}-{version}-{tag}.whl"), archive);
    }

    pub fn publish_file(&self, project: &str, file: &str, content: Vec<u8>) {
        let hash = hex::encode(Sha256::digest(&content));
        let mut pages = self.pages.lock().unwrap();
        let time = format!("data-upload-time=\"{}\"", self.now);
        let link = format!("<a href=\"/files/{file}#sha256={hash}\" {time}>{file}</a>\n");
        pages.entry(format!("/simple/{project}/")).or_default().extend(link.bytes());
        pages.insert(format!("/files/{file}"), content);
    }
}

fn answer(request: &Request, out: &mut Out, pages: &Pages) {
    let path = &request.target;
    let page = pages.lock().unwrap().get(path).cloned();
    let status = if page.is_some() { "200 OK" } else { "404 Not Found" };
    let kind = if path.starts_with("/simple") { "text/html" } else { "application/json" };
    let body = page.unwrap_or_default();
    out.raw(format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n",
        body.len()
    ));
    if request.verb != "HEAD" {
        out.raw(body);
    }
}

/// `mcp-trust WORDS…` with no registry settings but those in the world's home.
pub fn trust_command(world: &World, words: &[&str]) -> Command {
    let mut command = world.command(&[&["mcp-trust"], words].concat());
    for (name, _) in std::env::vars() {
        if ["npm_config_", "uv_", "xdg_cache"].iter().any(|it| name.to_lowercase().starts_with(it))
        {
            command.env_remove(name);
        }
    }
    command
}

#[track_caller]
pub fn trust(world: &World, words: &[&str]) -> Ran {
    trust_command(world, words).run()
}

/// Adds and approves `package` as `name`, with every tool on.
#[track_caller]
pub fn add(world: &World, name: &str, package: &str) -> Ran {
    trust(world, &["add", name, "--package", package, "--yes", "--read", "*"])
}
