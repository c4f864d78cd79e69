//! Cookies, as load balancers set them.

use serde_json::json;

use super::echo;
use super::provider::Provider;
use super::server::{answer, stateless};
use super::site::{Out, Request, Site};
use crate::support::World;

/// Answers a call with the `Set-Cookie` lines in its `text`.
fn setting_cookies(request: &Request, out: &mut Out) {
    let Some(cookies) = request.message["params"]["arguments"]["text"].as_str() else {
        return stateless(request, out);
    };
    let headers: String = cookies.lines().map(|line| format!("Set-Cookie: {line}\r\n")).collect();
    out.reply(200, &headers, &answer(request, "").to_string());
}

#[test]
fn a_cookie_comes_back_until_it_is_replaced_or_expires() {
    let site = Site::start(setting_cookies);
    let world = World::with_remote(&site, "headers = { Cookie = \"team=blue\" }");
    let mut client = world.legacy_transport();
    let big = |name: &str| format!("{name}={}", "x".repeat(5000));
    for (set, expected) in [
        ("route=1; Path=/; HttpOnly\nb=x=y\nteam=red", "; route=1; b=x=y".to_owned()),
        ("route=2; Max-Age=600; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "; b=x=y; route=2".into()),
        ("b=; expires=Thu, 01-Jan-1970 00:00:01 GMT\nno value", "; route=2".into()),
        ("route=2; max-age=0", String::new()),
        (&format!("{}\n{}", big("old"), big("new")), format!("; {}", big("new"))),
    ] {
        client.result("tools/call", json!({"name": "echo", "arguments": {"text": set}}));
        client.result("ping", json!({}));
        assert_eq!(
            site.seen("ping").pop().unwrap().header("cookie"),
            format!("team=blue{expected}")
        );
    }
}

#[test]
fn a_cookie_reaches_neither_the_provider_nor_another_server() {
    let (provider, other) = (Provider::start(), Site::start(stateless));
    let (issuer, elsewhere) = (provider.site.origin(), other.mcp());
    let site = Site::start(move |request, out| {
        let cookie = "Set-Cookie: route=1; Domain=127.0.0.1\r\n";
        match (request.method(), request.header("authorization")) {
            ("GET", "") => out.json(200, &json!({"authorization_servers": [issuer]})),
            (_, "" | "Bearer access-token-1") => out.reply(401, cookie, ""),
            _ => out.reply(307, &format!("{cookie}Location: {elsewhere}\r\n"), ""),
        }
    });
    let world = World::with_remote(&site, "");
    world.log_in();
    world.transport().request("tools/call", echo());
    assert_eq!(site.all().pop().unwrap().header("cookie"), "route=1");
    assert_eq!(provider.posted_to("/token").len(), 2);
    assert!(provider.site.all().iter().all(|request| request.header("cookie").is_empty()));
    assert!(other.all().is_empty());
}
