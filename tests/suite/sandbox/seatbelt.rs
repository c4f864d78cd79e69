//! The seatbelt runtime. On a Mac these tests meet the real sandbox. On Linux they meet the real
//! profile, supervision and gate, with a model of macOS in the kernel's place.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{SIGKILL, SIGTERM};

use super::harness::{Probe, Runtime, add_probe, run_folders};
use crate::support::{World, assert_has, assert_lacks, signal};

super::suite_of! {Seatbelt;
    isolation::a_canary_in_the_home_cannot_be_read_even_at_start_up,
    isolation::the_hosts_environment_and_descriptors_are_absent,
    isolation::nothing_outside_can_be_reached_or_changed,
    isolation::the_home_is_private_writable_and_kept,
    isolation::prove_finds_nothing_and_names_the_documented_differences,
    mounts::mounts_give_exactly_their_access_and_new_files_are_the_persons,
    protection::a_missing_setting_cannot_be_made_and_the_persons_own_is_left_alone,
    mounts::links_and_awkward_paths_work,
    protection::what_git_runs_is_held_in_every_repository,
    lifeline::nothing_outlives_a_killed_owner,
    lifeline::nothing_outlives_a_killed_driver,
    limits::forking_without_end_meets_the_limit_by_name,
    limits::allocating_without_end_meets_the_limit_by_name,
    limits::a_cpu_limit_holds_or_refuses_the_start,
}

#[test]
fn protected_and_hidden_files_hold_under_every_name() {
    Runtime::Seatbelt.test(|stage| {
        #[rustfmt::skip]
        let protected = [
            ".git/config", ".git/hooks/pre-commit", ".mcp.json", "docs/a/page", "apps/web/.git/config",
            "say \"hi\") (allow default/.git/config", "line\nbreak\\/.git/config", "été/.VSCode/tasks.json",
        ];
        let hidden = [".env", "a/b/.env", "a/private/key"];
        for file in protected.iter().chain(&hidden) {
            stage.world.write(file, "");
        }
        symlink("a/b/.env", stage.path("soft")).unwrap();
        fs::hard_link(stage.path(".env"), stage.path("hard")).unwrap();
        let mut probe =
            stage.start("mounts = ['.:write', 'docs/a']\nhide = ['.env', 'private/']");
        let mut control = stage.unconfined();
        for file in protected {
            probe.can(&["read", file]);
            probe.cannot_unlike(&mut control, &["open", file], "EPERM");
            probe.cannot(&["link", file, "moved"], "EPERM");
        }
        for file in hidden.iter().chain(&["soft", "hard"]) {
            probe.cannot_unlike(&mut control, &["read", file], "EPERM");
        }
        probe.cannot_unlike(&mut control, &["list", "a/private"], "EPERM");
        probe.cannot(&["link", ".env", "moved"], "EPERM");
        for name in [".git", ".git/config", "apps", "apps/web", "docs", ".env", "a", "a/b"] {
            probe.cannot(&["rename", name, "moved"], "EPERM");
        }
        #[rustfmt::skip]
        let missing = [
            ".git/hooks/post-commit", "apps/web/.mcp.json", "apps/web/.ENVRC", "apps/web/.vſcode",
            "apps/web/.git/hookſ", ".git/conﬁg.worktree",
        ];
        for new in missing {
            probe.cannot(&["write", new], "EPERM");
        }
        probe.can(&["write", ".git/index"]);
        probe.can(&["write", "apps/web/page"]);
        probe.cannot_unlike(&mut control, &["chmod", "apps/web/page", "4755"], "EPERM");

        stage.world.write("new/deep/.env", "");
        assert_eq!(probe.0.wait(), Some(125));
        probe.0.wait_for_stderr(".env was replaced on the host, or is new");
        control.can(&["link", ".env", "linked"]);
        control.can(&["rename", ".git", "moved"]);
        control.can(&["write", "apps/web/.mcp.json"]);
    });
}

#[test]
fn one_port_leads_to_the_proxy_and_only_with_this_runs_password() {
    Runtime::Seatbelt.test(|stage| {
        let [listed, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, other] = [&listed, &unlisted].map(|it| it.local_addr().unwrap().port());
        thread::spawn(move || {
            for mut stream in listed.incoming().flatten() {
                // It answers with the head of the request.
                let (mut head, mut byte) = (Vec::new(), [0]);
                while !head.ends_with(b"\r\n\r\n") && stream.read_exact(&mut byte).is_ok() {
                    head.extend(byte);
                }
                let _ = write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", head.len())
                    .and_then(|()| stream.write_all(&head));
            }
        });
        let mut probe = stage.start(&format!("network = ['localhost:{port}']"));
        probe.0.wait_for_stderr("routes for clients that ignore the proxy variables");
        let gate_of = |probe: &mut Probe| {
            let url = probe.can(&["env", "HTTPS_PROXY"]).replace("http://", "");
            let (login, address) = url.split_once('@').unwrap();
            (BASE64_STANDARD.encode(login), address.to_owned())
        };
        let (token, gate) = gate_of(&mut probe);
        let request = |port: u16, token: &str| {
            format!(
                "GET http://localhost:{port}/tide HTTP/1.1\r\nHost: localhost:{port}\r\n\
                 proxy-authorization: Basic {token}\r\nConnection: close\r\n\r\n"
            )
        };
        let answer = probe.can(&["exchange", &gate, &request(port, &token), "1"]);
        assert_has(&answer, "GET /tide");
        assert_lacks(&answer, &token);
        assert_has(&probe.can(&["exchange", &gate, &request(other, &token), "1"]), " 403 ");
        probe.0.wait_for_stderr(&format!("refused a connection to localhost port {other}"));

        let mut neighbour = Probe::of(stage.world.command(&["mcp-run", "probe"]));
        let (their_token, their_gate) = gate_of(&mut neighbour);
        let mut control = stage.unconfined();
        for address in [format!("127.0.0.1:{port}"), format!("127.0.0.1:{other}"), their_gate] {
            probe.cannot_unlike(&mut control, &["tcp", &address], "EPERM");
        }
        probe.cannot_unlike(&mut control, &["listen", "127.0.0.1:0"], "EPERM");
        for wrong in ["", &their_token] {
            assert_has(&control.can(&["exchange", &gate, &request(port, wrong), "1"]), " 407 ");
        }
        // A head with no end is dropped.
        let mut endless = TcpStream::connect(&gate).unwrap();
        let _ = endless.write_all(&[b'a'; 100_000]);
        assert!(matches!(endless.read(&mut [0]), Ok(0) | Err(_)));

        let evidence = stage.world.run(&["mcp-prove", "probe"]).ok().prints("HTTP 403").stdout;
        assert_lacks(&evidence, "http://mcp:");
    });
}

#[test]
fn term_reaches_the_server_and_its_detached_child_ends_with_it() {
    Runtime::Seatbelt.test(|stage| {
        let mut probe = stage.start("");
        probe.0.wait_for_stderr("ending of detached processes");
        probe.can(&["fork", "1"]);
        let processes = stage.processes("probe", probe.0.pid());
        signal(probe.0.pid(), SIGTERM);
        assert_eq!(probe.0.wait(), Some(128 + 15));
        stage.wait_until_gone("probe", &processes);

        // The child holds standard output, so this returns only once it is gone.
        stage.world.run(&["mcp-run", "probe", "--exec", "sh", "-c", "sleep 900 & exit 3"]).exits(3);
        stage.world.run(&["mcp-run", "probe", "--exec", "gone"]).exits(125).says("start `gone`");
    });
}

#[test]
fn the_server_ends_with_a_killed_init() {
    Runtime::Seatbelt.test(|stage| {
        let mut probe = stage.start("");
        probe.can(&["uid"]);
        let processes = stage.processes("probe", probe.0.pid());
        signal(stage.init("probe", probe.0.pid()), SIGKILL);
        assert_eq!(probe.0.wait(), Some(125));
        stage.wait_until_gone("probe", &processes);
        assert_eq!(run_folders(&stage.world), [""; 0]);
    });
}

#[test]
fn print_shows_the_same_profile_each_time_on_any_system() {
    let world = World::new();
    world.write("out/.git/config", "");
    add_probe(
        &world,
        "probe",
        "runtime = 'seatbelt'\nmounts = ['out:write']\nnetwork = ['a.test']",
    );
    let print = || world.run(&["mcp-run", "--print", "probe"]).ok().json();
    let printed = print();
    assert_eq!(printed, print());
    assert_eq!(printed["argv"][2], "/usr/bin/sandbox-exec");
    let profile = printed["profile"].as_str().unwrap();
    assert_has(profile, "(allow network-outbound (remote tcp \"localhost:PORT\"))");
    let root = world.root.file_name().unwrap().display();
    assert_has(profile, &format!("(subpath \"/private/tmp/{root}/home/project/out/.git/config\")"));
    assert!(!world.data.join("homes").exists());
}

#[test]
fn the_library_and_other_spellings_of_secret_folders_are_never_mounted() {
    let world = World::new();
    let print = |folder: &str| {
        fs::create_dir_all(world.home.join(folder)).unwrap();
        world.set_config("");
        add_probe(&world, "probe", &format!("runtime = 'seatbelt'\nhost_mounts = ['~/{folder}']"));
        world.run(&["mcp-run", "--print", "probe"])
    };
    for folder in [
        "Library",
        "Library/Keychains",
        "library/launchagents",
        "Library/Application Support/Claude",
    ] {
        print(folder).exits(125).says("is in ~/Library");
    }
    for folder in [".SSH", ".Config/GH", "backup/.GnuPG"] {
        print(folder).exits(125).says("holds secrets");
    }
    print("Library/Mobile Documents/notes").ok();
}

#[cfg(target_os = "macos")]
#[test]
fn no_service_that_leads_out_can_be_looked_up() {
    Runtime::Seatbelt.test(|stage| {
        let (mut probe, mut control) = (stage.start(""), stage.unconfined());
        probe.can(&["service", "com.apple.system.opendirectoryd.libinfo"]);
        control.can(&["service", "com.apple.SecurityServer"]);
        #[rustfmt::skip]
        let services = [
            "SecurityServer", "coreservices.launchservicesd", "coreservices.appleevents", "pasteboard.1",
            "trustd", "trustd.agent", "dnssd.service", "cfprefsd.daemon", "cfprefsd.agent",
        ];
        for name in services.map(|name| format!("com.apple.{name}")) {
            // Without a desktop some are missing, and then their refusal shows nothing.
            if control.tries(&["service", &name]).is_ok() {
                probe.cannot(&["service", &name], "EPERM");
            }
        }
    });
}

/// Each of these breaks the sandbox in a way that only the checks from inside can notice.
#[cfg(target_os = "linux")]
mod with_a_faulty_sandbox {
    use super::*;
    use crate::sandbox::harness::{Stage, text};
    use crate::support::example_path;

    /// Gives what `mcp-run` said, once it is sure that the server never ran.
    fn refusal(stage: &Stage) -> String {
        let mark = stage.path("out/ran");
        let ran = stage.world.run(&["mcp-run", "probe", "--exec", "touch", &mark]).exits(125);
        assert!(!fs::exists(mark).unwrap());
        assert_lacks(&ran.stderr, "confined by");
        ran.stderr
    }

    fn add_entry(stage: &Stage) {
        stage.world.write("out/.git/config", "");
        stage.world.write("out/.env", "");
        stage.add("probe", "mounts = ['out:write']\nhide = ['.env']");
    }

    #[test]
    fn one_that_confines_nothing_or_fails_stops_the_start() {
        Runtime::Seatbelt.test(|stage| {
            add_entry(stage);
            let nested = "echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71";
            for (script, reason) in [
                ("shift 2; exec \"$@\"", "a check from inside could read a canary"),
                ("exit 0", "exited with status 0 before the checks from inside"),
                ("echo 'sandbox-exec: unbound variable' >&2; exit 65", "unbound variable"),
                (nested, "inside another sandbox"),
            ] {
                stage.set_sandbox_exec(script);
                assert_has(&refusal(stage), reason);
            }
            fs::remove_file(stage.world.data.join("sandbox-exec")).unwrap();
            assert_has(&refusal(stage), "it needs macOS");
        });
    }

    #[test]
    fn each_single_hole_stops_the_start() {
        Runtime::Seatbelt.test(|stage| {
            add_entry(stage);
            let (flaw, stand_in) = (stage.world.root.join("flaw"), example_path("sandbox-exec"));
            stage.set_sandbox_exec(&format!(
                "cat \"$2\" {flaw:?} >\"$2.flawed\"; profile=$2.flawed; shift 2\n\
                 exec {stand_in:?} -f \"$profile\" \"$@\""
            ));
            let run = format!("(subpath \"/private{}\")", text(&stage.world.run_folder));
            let out = format!("(subpath \"/private{}\")", stage.path("out"));
            for (rule, reason) in [
                (format!("allow file-read-data {run}"), "could read a canary"),
                (format!("allow file-write-data {run}"), "could write a canary"),
                (format!("deny file-write-data {run}"), "does not grant what it should"),
                (format!("allow file-link {run}"), "could link to a protected file"),
                (format!("allow file-write-unlink {run}"), "could move a protected file's folder"),
                (format!("allow file-write-create {run}"), "could make a protected name"),
                (format!("allow file-write-data {out}"), "could write /tmp"),
                (format!("allow file-read-data {out}"), "could read /tmp"),
                ("allow network-outbound".into(), "could reach an unlisted port"),
                ("allow signal".into(), "could signal a process outside"),
                ("allow process-info-pidinfo".into(), "could read the environment"),
            ] {
                fs::write(&flaw, format!("({rule})")).unwrap();
                assert_has(&refusal(stage), reason);
            }
            fs::write(&flaw, "").unwrap();
            stage.world.run(&["mcp-run", "probe", "--exec", "touch", &stage.path("out/ran")]).ok();
        });
    }
}
