//! Mounts, under every runtime.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use super::harness::{Probe, Runtime, Stage, text};

/// The image's user is 4321, and the folders are closed to all but the person.
pub fn mounts_give_exactly_their_access_and_new_files_are_the_persons(stage: &Stage) {
    let at = |path: &str| stage.path(path);
    for (file, folder) in [("docs/log.txt", "docs"), ("out/log.txt", "out")] {
        fs::set_permissions(stage.world.write(file, "log"), Permissions::from_mode(0o600)).unwrap();
        fs::set_permissions(at(folder), Permissions::from_mode(0o700)).unwrap();
    }
    let secret = text(&stage.world.write("secret", "secret"));
    let notes = text(&stage.world.write(stage.world.home.join("notes/today"), "note"));
    let mut probe = stage.start("mounts = [\"docs\", \"out:write\"]\nhost_mounts = [\"~/notes\"]");

    assert_eq!(probe.can(&["read", &at("docs/log.txt")]), "log");
    assert_eq!(probe.can(&["read", &notes]), "note");
    let (mut control, read_only) = (stage.unconfined(), stage.either("EROFS", "EACCES"));
    probe.cannot_unlike(&mut control, &["write", &at("docs/new")], read_only);
    probe.cannot_unlike(&mut control, &["write", &notes], read_only);
    probe.cannot_unlike(
        &mut control,
        &["link", &at("docs/log.txt"), &at("out/linked")],
        stage.refusal("EXDEV"),
    );
    probe.can(&["symlink", &secret, &at("out/pointer")]);
    probe.cannot_unlike(
        &mut control,
        &["read", &at("out/pointer")],
        stage.either("ENOENT", "EACCES"),
    );
    probe.cannot_unlike(
        &mut control,
        &["chmod", &at("out/pointer"), "600"],
        stage.either("ENOENT", "EPERM"),
    );

    probe.can(&["mkdir", &at("out/folder")]);
    probe.can(&["write", &at("out/draft")]);
    probe.can(&["rename", &at("out/draft"), &at("out/folder/out.txt")]);
    probe.can(&["chmod", &at("out/folder/out.txt"), "751"]);
    probe.can(&["backdate", &at("out/folder/out.txt")]);
    let (made, own) =
        (fs::metadata(at("out/folder/out.txt")).unwrap(), fs::metadata(&secret).unwrap());
    assert_eq!((made.uid(), made.gid()), (own.uid(), own.gid()));
    assert_eq!((made.mode() & 0o7777, made.mtime()), (0o751, 0));
}

pub fn links_and_awkward_paths_work(stage: &Stage) {
    let world = &stage.world;
    let awkward = "Q3, final: \"v2\" été";
    world.write(format!("{awkward}/figures"), "42");
    world.write("shared/page", "text");
    symlink("shared", world.workspace.join("docs")).unwrap();
    symlink(&world.workspace, world.root.join("ws")).unwrap();
    let long = world.root.join("t".repeat(130));
    fs::create_dir(&long).unwrap();

    // With a network, the proxy's socket is in the long folder too.
    let network = if stage.runtime == Runtime::Landlock { "[]" } else { "['api.tides.test']" };
    stage.add("probe", &format!("mounts = ['docs', '{awkward}:write']\nnetwork = {network}"));
    let mut command =
        world.command(&["mcp-run", "probe", "--workspace", &text(&world.root.join("ws"))]);
    command.env("TMPDIR", &long).env("MCP_CONFINE_RUN", long.join("run"));
    let mut probe = Probe::of(command);
    assert_eq!(probe.can(&["read", &stage.path("docs/page")]), "text");
    assert_eq!(probe.can(&["read", &stage.path("shared/page")]), "text");
    assert_eq!(probe.can(&["read", &stage.path(&format!("{awkward}/figures"))]), "42");
    assert_eq!(world.workspace.read_dir().unwrap().count(), 3, "nothing is created in the project");
}
