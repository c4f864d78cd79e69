//! Sweeping containers, and many networked servers at once.

use std::io::Write;
use std::net::TcpListener;

use super::with_each_engine;
use crate::sandbox::harness::{Probe, Runtime, Stage, run_folders};
use crate::support::Run;

#[test]
#[ignore = "needs scripts/test"]
fn only_containers_of_owners_that_are_provably_gone_are_removed() {
    with_each_engine(|stage| {
        let (world, server, image) =
            (&stage.world, stage.unique_name(), stage.runtime.image("bare"));
        stage.add(&server, "");
        let mut live = Probe::of(world.command(&["mcp-run", &server]));
        live.can(&["uid"]);
        let own = run_folders(world).remove(0);
        let owner: Vec<_> = own.split(['-', '.']).skip(1).take(5).collect();

        let create = |session: &str, name: Option<&str>, changes: Option<&[(usize, &str)]>| {
            let name = name
                .map_or(format!("mcp-confine-{server}-{session}"), |it| format!("{it}-{server}"));
            let mut create = stage.runtime.engine(&["create", "--network=none", "--name", &name]);
            create.arg(format!("--label=mcp-confine.server={server}"));
            if let Some(changes) = changes {
                let mut owner = owner.clone();
                changes.iter().for_each(|(index, part)| owner[*index] = part);
                create.arg(format!("--label=mcp-confine.session={session}"));
                create.arg(format!("--label=mcp-confine.owner={}", owner.join("-")));
            }
            create.arg(&image).run().ok();
            name
        };
        let reused = (4, "1");
        let kept = [
            create("unlabelled", None, None),
            create("stranger", None, Some(&[reused, (0, "4321")])),
            create("unseen", None, Some(&[reused, (2, "7")])),
            create("inherited", Some("own"), Some(&[reused])),
        ];
        create("dead", None, Some(&[(3, "4194305")]));
        create("reused", None, Some(&[reused]));

        // Other tests sweep the same engine, so what counts is what is left.
        world.run(&["mcp-sweep"]).ok();
        let left = stage.containers(&server);
        stage.runtime.engine(&["rm"]).args(&kept).run().ok();
        assert_eq!(left.len(), kept.len() + 1, "{left:?}");
        live.can(&["uid"]);
    });
}

/// There are no per-server networks to run out of.
fn forty_at_once(stage: &Stage) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("localhost:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut it| drop(it.write_all(b"ahoy")))
    });
    stage.add("probe", &format!("network = [{address:?}]\nstart_timeout = 300"));
    let mut probes = Vec::new();
    for _ in 0..10 {
        let mut batch = [(); 4].map(|()| Probe::of(stage.world.command(&["mcp-run", "probe"])));
        batch.iter_mut().for_each(|probe| drop(probe.can(&["uid"])));
        probes.extend(batch);
    }
    for probe in &mut probes {
        assert_eq!(probe.can(&["exchange", &address, "", "1"]), "ahoy");
    }
    for batch in probes.chunks_mut(4) {
        std::thread::scope(|scope| {
            for probe in batch {
                scope.spawn(|| assert_eq!(probe.0.close(), Some(0)));
            }
        });
    }
}

#[test]
fn forty_networked_servers_run_at_once_under_bwrap() {
    Runtime::Bwrap.test(forty_at_once);
}

mod as_root {
    #[test]
    #[ignore = "needs scripts/test"]
    fn forty_networked_servers_run_at_once_under_docker() {
        super::Runtime::Docker.test(super::forty_at_once);
    }
}

mod as_user {
    #[test]
    #[ignore = "needs scripts/test"]
    fn forty_networked_servers_run_at_once_under_podman() {
        super::Runtime::Podman.test(super::forty_at_once);
    }
}
