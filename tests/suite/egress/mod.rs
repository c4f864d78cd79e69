//! `mcp-egress`, alone and behind a sandbox, against hosts in each test's own network.

mod bad_requests;
mod clients;
mod inline_keys;
pub mod lab;
mod learning;
mod lifecycle;
mod limits;
mod plain_http;
pub mod proxy;
mod real_servers;
mod refusals;
mod signing;
pub mod site;
mod stand_ins;
mod tunnels;
mod upstream;
mod wildcards;

/// Runs tests of another module again, as tests of the module that this is used in.
macro_rules! again {
    ($($file:ident::$test:ident,)+) => {$(
        #[test]
        #[ignore = "needs scripts/test"]
        fn $test() {
            super::$file::$test();
        }
    )+};
}

/// A few of these tests on each imitated machine. `MCP_TEST_MACHINE` runs them all there.
mod at_landlock_4 {
    again! {
        clients::plain_fetch_works_on_node_20_which_ignores_proxy_variables,
        clients::a_client_that_refuses_private_addresses_and_pins_the_one_it_checked_works,
        clients::going_round_the_proxy_reaches_nothing,
        clients::each_host_that_the_list_misses_is_named_and_can_be_allowed_from_the_log,
        clients::a_thousand_hosts_are_served_with_1024_open_files,
        learning::a_client_that_ignores_proxies_is_asked_about_any_port_and_told_of_what_has_no_route,
    }
}

mod with_only_docker_desktop {
    again! {
        clients::git_clones_over_https,
    }
}

mod without_capabilities {
    again! {
        clients::plain_fetch_works_on_node_20_which_ignores_proxy_variables,
    }
}
