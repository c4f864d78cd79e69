//! Single files that a server gets: its logs, a key that it reads from a file, and a mounted one.

use super::harness::{Probe, Runtime, Stage, kernel, text};
use crate::support::{assert_lacks, example_path, need};

pub fn logs_beside_its_code_go_to_its_home_and_nothing_else_does(stage: &Stage) {
    if stage.runtime == Runtime::Seatbelt || !need(kernel() >= (5, 14), "Linux 5.14") {
        return;
    }
    let code = stage.world.root.join("code");
    for file in ["old.log", "logs/index.js", "notes/kept"] {
        stage.world.write(code.join(file), "pinned");
    }
    stage.world.write("docs/kept", "");
    let mount = code.join("notes");
    std::fs::copy(example_path("sandbox-probe"), code.join("probe")).unwrap();
    stage.world.add_config(&format!(
        "[[server]]\nname = \"probe\"\npath = {code:?}\ncommand = [\"./probe\"]\n\
         mounts = [\"docs\"]\nhost_mounts = [{mount:?}]\n{}",
        stage.runtime_keys()
    ));
    let mut probe = Probe::of(stage.world.command(&["mcp-run", "probe"]));
    let (home, at) = (probe.can(&["env", "HOME"]), |name: &str| text(&code.join(name)));

    probe.can(&["mkdir", &at("dist/logs/today")]);
    for name in ["dist/logs/today/audit.json", "logs/../new.log", "old.log", "logs/out"] {
        probe.can(&["write", &at(name)]);
        let diverted = format!("{home}/logs/{}", name.rsplit('/').next().unwrap());
        assert_eq!(probe.can(&["read", &diverted]), "written");
    }
    assert_eq!(probe.can(&["read", &at("old.log")]), "pinned");
    assert!(!code.join("dist").exists() && !code.join("new.log").exists());

    let refused = stage.either("EROFS", "EACCES");
    probe.cannot(&["mkdir", &at("data")], refused);
    let others = ["memory.json", "logs/index.js", "notes/a.log"].map(at);
    let mut control = stage.unconfined();
    for path in others.iter().chain([&stage.path("docs/a.log")]) {
        probe.cannot_unlike(&mut control, &["write", path], refused);
    }

    // The broker may write where the server may not, so it must not follow the server's links.
    let canary = stage.world.write("docs/canary", "untouched");
    probe.can(&["symlink", &text(&canary), &format!("{home}/logs/link.log")]);
    probe.cannot(&["write", &at("link.log")], "ELOOP");
    probe.can(&["rename", &format!("{home}/logs"), &format!("{home}/earlier")]);
    probe.can(&["symlink", &stage.path("docs"), &format!("{home}/logs")]);
    probe.cannot(&["write", &at("dist/logs/canary")], "ENOTDIR");
    assert_eq!(stage.world.read(canary), "untouched");
}

pub fn a_key_file_is_a_read_only_copy_that_only_the_server_gets(stage: &Stage) {
    let (world, key) = (&stage.world, "{\n  \"private_key\": \"tide-demo-7Qx2Lm9v\"\n}\n");
    let file = world.write(world.home.join(".config/gcloud/account.json"), key);
    let beside = world.write(world.home.join(".config/gcloud/other.json"), key);
    world.add_config(&format!(
        "[[credential]]\nname = \"cloud\"\nsource = \"file:{}\"\n",
        text(&file)
    ));
    let keys = "on_unlisted = \"ask\"\n\
                credentials = [{ name = \"cloud\", position = \"env:ACCOUNT\", as_file = true }]";
    let mut probe = stage.start(keys);
    let copy = probe.can(&["env", "ACCOUNT"]);
    assert!(copy.ends_with(".json"), "{copy}");
    assert_eq!(probe.can(&["read", &copy]), key);
    probe.cannot(&["write", &copy], "EROFS EACCES EPERM");
    for path in [&file, &beside] {
        let unseen = stage.either("ENOENT", "EACCES");
        probe.cannot_unlike(&mut stage.unconfined(), &["read", &text(path)], unseen);
    }

    let program = text(&example_path("sandbox-probe"));
    let mut other = Probe::of(world.command(&["mcp-run", "probe", "--exec", &program]));
    other.cannot(&["read", &copy], "ENOENT EACCES EPERM");
    assert_lacks(&world.run(&["mcp-run", "--print", "probe"]).ok().stdout, "tide-demo");
}

pub fn a_single_file_is_mounted_to_be_read_with_nothing_beside_it(stage: &Stage) {
    let world = &stage.world;
    let [notes, beside] =
        ["notes.md", "beside.md"].map(|it| text(&world.write(world.home.join(it), "tide")));
    let (mut probe, mut control) =
        (stage.start("host_mounts = [\"~/notes.md\"]"), stage.unconfined());
    assert_eq!(probe.can(&["read", &notes]), "tide");
    probe.cannot_unlike(&mut control, &["read", &beside], stage.either("ENOENT", "EACCES"));
    world.run(&["mcp-prove", "probe"]).ok();
    probe.cannot_unlike(&mut control, &["write", &notes], stage.either("EROFS", "EACCES"));
}
