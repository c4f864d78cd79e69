use std::fs;
use std::os::unix::fs::symlink;

use crate::support::World;

/// Seeded walks through a maze of links, with the kernel's own resolution as the oracle.
#[test]
fn a_mount_is_accepted_exactly_when_it_resolves_to_a_folder_in_the_workspace() {
    let world = World::new();
    let beside = world.home.join("project-other");
    let (mut random, names) =
        (fastrand::Rng::with_seed(1), ["a", "b", "in", "out", "up", "gone", "file"]);
    for folder in [world.workspace.clone(), world.workspace.join("a"), beside.clone()] {
        fs::create_dir_all(folder.join("b")).unwrap();
        fs::write(folder.join("file"), "").unwrap();
        for (name, target) in [
            ("in", world.workspace.join("a")),
            ("out", beside.clone()),
            ("up", "..".into()),
            ("gone", "nowhere".into()),
        ] {
            symlink(target, folder.join(name)).unwrap();
        }
    }
    let mut accepted = 0;
    for _ in 0..60 {
        let path = (0..random.usize(1..4))
            .map(|_| random.choice(names).unwrap())
            .collect::<Vec<_>>()
            .join("/");
        world.set_config(&format!(
            "[[server]]\nname = \"s\"\ncommand = [\"true\"]\nmounts = [\"{path}\"]"
        ));
        let printed = world.run(&["mcp-run", "--print", "s"]);
        match world.workspace.join(&path).canonicalize() {
            Ok(real) if real.is_dir() && real.starts_with(&world.workspace) => {
                accepted += 1;
                printed.ok().prints(&format!("\"{}\"", real.display()))
            }
            _ => printed.exits(125).says(&path),
        };
    }
    assert!((5..55).contains(&accepted), "{accepted}");
}
