//! What becomes of a sandbox on a machine where the broker cannot do all of its work.

use anyhow::{Result, ensure};

use crate::os::linux::broker::Obstacle;
use crate::os::linux::seccomp::Needs;

/// Refuses a sandbox that only a working broker can confine or serve. For any other, it takes out
/// of `needs` what cannot be had, and says what the server loses.
pub fn fit(needs: &mut Needs, has_network: bool, obstacle: Obstacle) -> Result<Option<String>> {
    let cause = match obstacle {
        Obstacle::ListenerTaken => {
            "another program intercepts system calls here, and Linux allows only one; under WSL, \
             set networkingMode=nat in .wslconfig"
        }
        Obstacle::ForeignProc => "/proc is that of another pid namespace; mount a new one",
        Obstacle::NoTracing => "the sysctl kernel.yama.ptrace_scope is above 1",
        Obstacle::OldKernel => "Linux is older than 5.5",
    };
    // Signals name their target by a number, for which no memory has to be read.
    needs.has_broker = matches!(obstacle, Obstacle::NoTracing | Obstacle::OldKernel);
    ensure!(
        needs.has_broker || !needs.signals,
        "it cannot keep signals inside before Linux 6.12, since {cause}"
    );
    ensure!(
        needs.in_namespaces || !has_network,
        "it cannot give a server `network` or ask about hosts, since {cause}"
    );
    ensure!(
        needs.has_broker || !needs.names,
        "it cannot keep a server from creating settings such as .mcp.json in a writable mount, \
         since {cause}"
    );
    let losses = [
        (needs.names, "it is not kept from creating settings such as .mcp.json"),
        (
            needs.modes && obstacle != Obstacle::OldKernel,
            "it cannot change the mode or times of a file",
        ),
        (needs.sockets, "its direct connections are neither asked about nor logged"),
    ];
    let losses: Vec<_> = losses.iter().filter(|it| it.0).map(|it| it.1).collect();
    (needs.names, needs.logs, needs.sockets) = (false, false, false);
    Ok((!losses.is_empty()).then(|| format!("{}, since {cause}", losses.join(", and "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_tracing_is_off_signals_are_still_held_and_the_rest_is_refused_or_named() {
        let mut needs = Needs {
            in_namespaces: false,
            has_broker: true,
            modes: true,
            names: true,
            logs: true,
            sockets: true,
            signals: true,
        };
        let refusal = fit(&mut { needs }, true, Obstacle::NoTracing).unwrap_err().to_string();
        assert!(refusal.contains("`network`") && refusal.contains("ptrace_scope"), "{refusal}");
        assert!(fit(&mut { needs }, false, Obstacle::ForeignProc).is_err());

        let gap = fit(&mut needs, false, Obstacle::NoTracing).unwrap().unwrap();
        assert!(gap.contains(".mcp.json") && gap.contains("ptrace_scope"), "{gap}");
        assert!(needs.has_broker && needs.signals && !needs.sockets);
    }
}
