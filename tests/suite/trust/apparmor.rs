//! `doctor` and `mcp-trust apparmor`, on imitations of machines that refuse user namespaces. No
//! profile is loaded into the kernel.

mod as_root {
    use crate::support::{
        Ran, Run, World, assert_has, assert_lacks, command_path, example_path, is_root, need,
        need_program,
    };

    /// Imitates Ubuntu 24.04 by covering `/etc`, `/usr`, `/run` and parts of `/proc` in a private
    /// mount namespace. There, `bwrap` works only if the stand-in parser has loaded its profile.
    const UBUNTU: &str = r#"
        set -eu
        mount -t tmpfs -o mode=755 none /run
        for folder in etc usr; do
            mkdir /run/$folder /run/$folder-work
            mount -t overlay -o lowerdir=/$folder,upperdir=/run/$folder,workdir=/run/$folder-work none /$folder
        done
        mkdir -p /etc/apparmor.d /run/kernel /run/proc /usr/local/own
        # A sandbox can mount /proc only while some mount of it has nothing covered.
        mount -t proc none /run/proc
        (cd /proc/sys/kernel; cp --parents overflow?id osrelease random/boot_id /run/kernel)
        echo 1 >/run/kernel/apparmor_restrict_unprivileged_userns
        mount --bind /run/kernel /proc/sys/kernel
        mount --bind "$0" /usr/local/own
        mv /usr/bin/bwrap /usr/bin/real-bwrap
        cat >/usr/bin/bwrap <<'END'
#!/bin/sh
grep -qs " $0 " /run/loaded && exec /usr/bin/real-bwrap "$@"
echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1
END
        cat >/usr/sbin/apparmor_parser <<'END'
#!/bin/sh
case $1 in --replace) /usr/bin/install -m 644 "$3" /run/loaded ;; --remove) /bin/rm /run/loaded ;; esac
END
        chmod 755 /usr/bin/bwrap /usr/sbin/apparmor_parser
        rm -f /usr/bin/podman /usr/bin/docker
        PATH=/usr/local/own:/usr/bin:/bin
        doctor() { mcp-trust doctor | jq -r ".[] | select(.check == \"$1\") | .fix // .status"; }
        leftovers() { find /etc/apparmor.d /usr/libexec /run/loaded -name 'mcp-confine' -o -name loaded 2>/dev/null || :; }
    "#;

    fn on_ubuntu(script: &str) -> Option<Ran> {
        let is_host = std::fs::read("/proc/2/comm").is_ok_and(|name| name == b"kthreadd\n");
        let can_run = need(is_root() && is_host, "root, outside a container");
        (can_run && need_program("bwrap") && need_program("jq")).then(|| {
            let world = World::new();
            let mut shell = world.program("unshare");
            shell.args(["--mount", "sh", "-c", &format!("{UBUNTU}\n{script}")]);
            shell.arg(command_path("")).arg(example_path("example-server")).run().ok()
        })
    }

    #[test]
    #[ignore = "needs scripts/test"]
    fn the_command_that_doctor_prints_allows_sandboxes_and_can_be_undone() {
        let script = r#"
            fix=$(doctor bwrap); echo "$fix"; [ "${fix#* apparmor }" = install ]
            (umask 077; env -i ${fix#sudo })
            doctor bwrap
            mcp-trust add files --command "$1" --yes --read '*' >/dev/null
            mcp-run files </dev/null
            bwrap --version || echo "the machine's bwrap is still refused"
            echo '# upgraded' >>/usr/bin/bwrap
            doctor apparmor
            mcp-trust apparmor install; doctor apparmor
            mcp-trust apparmor remove; mcp-trust apparmor remove; leftovers
        "#;
        let Some(ran) = on_ubuntu(script) else { return };
        let fix = "sudo /usr/local/own/mcp-trust apparmor install";
        assert_eq!(ran.stdout, format!("{fix}\nok\nthe machine's bwrap is still refused\n{fix}\n"));
        ran.says("confined by bwrap");
    }

    #[test]
    #[ignore = "needs scripts/test"]
    fn nothing_is_left_where_the_profile_fails_or_is_not_needed() {
        let script = r#"
            setpriv --reuid 65534 mcp-trust apparmor install || echo "exit $?"
            printf '#!/bin/sh\necho "syntax error" >&2; exit 1' >/usr/sbin/apparmor_parser
            mcp-trust apparmor install || echo "exit $?"
            echo 'profile bwrap /usr/bin/bwrap {' >/run/loaded
            mcp-trust apparmor install; rm /run/loaded
            echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
            mcp-trust apparmor install; leftovers
        "#;
        let Some(ran) = on_ubuntu(script) else { return };
        assert_eq!(ran.stdout, "exit 2\nexit 2\n");
        let ran = ran.says("only root").says("syntax error").says("already allows");
        assert_lacks(&ran.says("not a host where AppArmor restricts").stderr, "loaded");
    }

    #[test]
    #[ignore = "needs scripts/test"]
    fn doctor_tells_ubuntu_a_dev_container_and_wsl_apart() {
        let script = r#"
            report() { mcp-trust doctor | jq -c '[.[] | select(.check | IN("machine", "apparmor", "bwrap"))]'; }
            echo 'profile bwrap /usr/bin/bwrap flags=(unconfined) {}' >/etc/apparmor.d/bwrap
            report
            rm /run/kernel/apparmor_restrict_unprivileged_userns
            echo 6.6.87.2-microsoft-standard-WSL2 >/run/kernel/osrelease
            report
            touch /run/.containerenv; mount --bind /run/.containerenv /proc/2/comm
            report
        "#;
        let Some(ran) = on_ubuntu(script) else { return };
        let [ubuntu, wsl, container] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
            panic!("{}", ran.stdout)
        };
        for part in ["as Ubuntu does", "every program get around", "apparmor install"] {
            assert_has(ubuntu, part);
        }
        for (report, name, fix) in
            [(wsl, "WSL 2", "wsl --update"), (container, "a container", "runArgs")]
        {
            assert_has(report, &format!("this is {name}"));
            assert_has(report, fix);
            assert_lacks(report, "AppArmor");
        }
    }
}
