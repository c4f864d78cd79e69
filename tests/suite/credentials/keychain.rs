//! The keychain source, against a Secret Service of the test's own.

use super::{KEY, world_with_source};
use crate::support::{Run, assert_lacks, need_program};

#[test]
#[ignore = "needs scripts/test"]
fn a_real_secret_service_keeps_gives_and_forgets_a_value() {
    if !["dbus-run-session", "gnome-keyring-daemon", "secret-tool"].into_iter().all(need_program) {
        return;
    }
    let (world, mock) = world_with_source("source = \"keychain\"");
    let keep_the_key = "printf %s \"$TIDE_KEY\" > \"$0/seen\"";
    mock.set_script(
        serde_json::json!({"start": [{"run": ["sh", "-c", keep_the_key, mock.folder]}]}),
    );
    let script = format!(
        "printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >&2 &
         trap 'kill $!' EXIT
         until dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
             org.freedesktop.DBus.GetNameOwner string:org.freedesktop.secrets >/dev/null 2>&1
         do sleep 0.05; done
         echo {KEY} | mcp-bind set tide-key
         mcp-run tides
         mcp-bind remove tide-key
         ! mcp-run tides"
    );
    let runtime = world.root.join("runtime");
    std::fs::create_dir(&runtime).unwrap();
    let mut session = world.program("dbus-run-session");
    session.args(["--", "sh", "-ec", &script]).env("XDG_RUNTIME_DIR", runtime);
    session.env_remove("GNOME_KEYRING_CONTROL").run().ok().says("the keychain has no value for it");
    assert_eq!(world.read(mock.folder.join("seen")), KEY);
    assert!(!world.data.join("secrets/tide-key.json").exists());
}

#[test]
#[ignore = "needs scripts/test"]
fn the_keychain_is_found_when_the_client_passes_on_no_variable_of_the_login() {
    if !["bwrap", "dbus-daemon", "gnome-keyring-daemon", "secret-tool"]
        .into_iter()
        .all(need_program)
    {
        return;
    }
    let (world, _) = world_with_source("source = \"keychain\"");
    let script = format!(
        "export XDG_RUNTIME_DIR=/run/user/$(id -u)
         export DBUS_SESSION_BUS_ADDRESS=unix:path=$XDG_RUNTIME_DIR/bus
         mkdir -p -m 700 $XDG_RUNTIME_DIR
         dbus-daemon --session --fork --address=$DBUS_SESSION_BUS_ADDRESS
         printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >&2 &
         until dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
             org.freedesktop.DBus.GetNameOwner string:org.freedesktop.secrets >/dev/null 2>&1
         do sleep 0.05; done
         echo {KEY} | env -i HOME=$HOME PATH=$PATH mcp-bind set tide-key
         secret-tool lookup service mcp-confine credential tide-key"
    );
    // The test has a /run of its own, so it never meets the keychain of whoever runs it.
    let mut login = world.program("bwrap");
    login.args(["--dev-bind", "/", "/", "--tmpfs", "/run", "--unshare-pid", "--proc", "/proc"]);
    // The shell is the first process there, so the daemons end with it.
    login.args(["--as-pid-1", "--die-with-parent", "sh", "-ec", &script]);
    login.env_remove("GNOME_KEYRING_CONTROL").run().ok().prints(KEY);
}

#[test]
fn without_a_secret_service_the_error_names_the_other_sources() {
    let (world, _) = world_with_source("source = \"keychain\"");
    let no_bus = format!("unix:path={}/no-bus", world.root.display());
    for (variable, value) in [("DBUS_SESSION_BUS_ADDRESS", &*no_bus), ("PATH", "/nowhere")] {
        let mut command = world.command(&["mcp-bind", "set", "other-key", "--keychain"]);
        let ran = command.env(variable, value).run_with(KEY).exits(2);
        ran.says("the keychain is not available").says("\"store\", \"env:VAR\", \"file:PATH\"");
        assert_lacks(&world.read(&world.config), "other-key");
    }
}
