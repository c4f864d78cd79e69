//! A stand-in key under podman, whose server must reach the proxy through a mounted socket.

use crate::egress::site::Site;
use crate::sandbox::harness::{Probe, Runtime};
use crate::support::{Run, assert_has, assert_lacks};

const KEY: &str = "tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5";

#[test]
#[ignore = "needs scripts/test"]
fn the_host_gets_the_key_and_the_container_never_does() {
    Runtime::Podman.test(|stage| {
        let (world, site) = (&stage.world, Site::mirror(("127.0.0.1", 0)));
        let address = format!("localhost:{}", site.port);
        world.command(&["mcp-bind", "set", "tide-key"]).run_with(KEY).ok();
        let credential = "credential = \"tide-key\"\nposition = \"env:TIDE_KEY\"\nstand_in = true";
        stage.add("probe", &format!("network = [{address:?}]\n{credential}"));
        world.run(&["mcp-bind", "grant", "tide-key", "localhost"]).ok();

        let mut probe = Probe::of(world.command(&["mcp-run", "probe"]));
        let stand_in = probe.can(&["env", "TIDE_KEY"]);
        let request = format!(
            "GET / HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {stand_in}\r\n\
             Connection: close\r\n\r\n"
        );
        let reply = probe.can(&["exchange", &address, &request, "1"]);
        assert_has(&site.last_request().head, KEY);
        assert_has(&reply, &stand_in);
        assert_lacks(&reply, KEY);
        let bundle = probe.can(&["env", "NODE_EXTRA_CA_CERTS"]);
        assert_has(&probe.can(&["read", &bundle]), "BEGIN CERTIFICATE");
    });
}
