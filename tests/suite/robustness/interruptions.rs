//! The config, the lock, the store and a client's file are always the old or the new one, whole.

use std::process::Stdio;
use std::thread;
use std::time::Instant;

use super::changes::Change;
use crate::support::{Run, assert_has, need, need_program};

/// Runs the rest of its arguments with the home on a disk that has `$1` bytes free, and then copies
/// what is on that disk to the real home.
const ON_A_FULL_DISK: &str = r#"
    set -e; free=$1; shift
    disk=$(mktemp -d "$HOME/../disk.XXXXXX") real=$(mktemp -d "$HOME/../real.XXXXXX")
    mount -t tmpfs -o size=2m tmpfs "$disk" && cp -a "$HOME/." "$disk"
    mount --bind "$HOME" "$real" && mount --bind "$disk" "$HOME" && cd "$PWD"
    cat /dev/zero > "$HOME/filler" 2> /dev/null || truncate -s "-$free" "$HOME/filler"
    "$@" && code=0 || code=$?
    rm "$HOME/filler" && find "$real" -mindepth 1 -delete && cp -a "$HOME/." "$real"
    exit $code
"#;

fn killed_at_random_moments(change: &Change, times: usize) {
    let started = Instant::now();
    change.command(&[]).run();
    let (takes, mut random) = (started.elapsed(), fastrand::Rng::with_seed(8));
    change.reset();
    for _ in 0..times {
        let mut command = change.command(&[]);
        let mut running = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let delay = takes.mul_f64(random.f64());
        thread::sleep(delay);
        running.kill().unwrap();
        running.wait().unwrap();
        change.assert_recovers(&format!("killed after {delay:?}"));
    }
}

/// A random moment seldom falls inside a write. There is an `fsync` on either side of each rename.
fn killed_inside_each_write(change: &Change) {
    if !need_program("strace") {
        return;
    }
    for nth in 1.. {
        let injection = format!("inject=fsync:signal=KILL:when={nth}");
        let strace = ["strace", "-o", "/dev/null", "-e", "trace=fsync", "-e", &injection];
        if change.command(&strace).run().code.is_some() {
            assert!(nth > 1, "nothing was killed");
            change.assert_done("not killed");
            return change.reset();
        }
        change.assert_recovers(&format!("killed at fsync {nth}"));
    }
}

fn run_at_once(change: &Change) {
    let outcomes = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| change.command(&[]).run())).map(|run| run.join().unwrap())
    });
    assert!(outcomes.iter().any(|ran| matches!(ran.code, Some(0 | 1))), "{outcomes:?}");
    change.assert_done("after four at once");
    change.assert_whole("after four at once");
    change.reset();
}

/// Gives it more room, by `step` bytes, until it succeeds.
fn out_of_disk(change: &Change, step: usize) {
    let unshare = ["unshare", "--user", "--map-root-user", "--mount"];
    let works = change.world.program("unshare").args(&unshare[1..]).arg("true").run().code;
    if !need(works == Some(0), "user namespaces") {
        return;
    }
    for free in (0..1 << 20).step_by(step) {
        let bytes = free.to_string();
        let wrapper = [&unshare[..], &["sh", "-c", ON_A_FULL_DISK, "sh", &bytes]].concat();
        let ran = change.command(&wrapper).run();
        if ran.code == Some(0) || (ran.code == Some(1) && !ran.stdout.contains("No space")) {
            assert!(free > 0, "it needed no room: {ran:?}");
            change.assert_done(&format!("reported as done with {free} bytes free"));
            return change.reset();
        }
        assert_has(&(ran.stdout + &ran.stderr).to_lowercase(), "no space left");
        change.assert_recovers(&format!("with {free} bytes free"));
    }
    panic!("a mebibyte was not enough");
}

fn survives_everything(change: &Change) {
    killed_at_random_moments(change, 5);
    killed_inside_each_write(change);
    run_at_once(change);
    out_of_disk(change, 4096);
}

#[test]
#[ignore = "needs scripts/test"]
fn approve_survives_kills_races_and_a_full_disk() {
    survives_everything(&Change::approve());
}

#[test]
#[ignore = "needs scripts/test"]
fn set_survives_kills_races_and_a_full_disk() {
    survives_everything(&Change::set());
}

#[test]
#[ignore = "needs scripts/test"]
fn import_wrap_survives_kills_races_and_a_full_disk() {
    survives_everything(&Change::wrap());
}

#[test]
#[ignore = "needs scripts/test"]
fn pull_survives_kills_races_and_a_full_disk() {
    let Some(change) = Change::pull() else { return };
    killed_at_random_moments(&change, 2);
    run_at_once(&change);
    out_of_disk(&change, 512 << 10);
}
