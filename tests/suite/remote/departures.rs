//! Providers that depart from the specification.

use serde_json::{Value, json};

use super::provider::{Provider, Quirk, State, browse, fields, way_back_from};
use super::{echo, undelivered};
use crate::support::{World, assert_has, text_of};

const LOGIN: [&str; 3] = ["mcp-bind", "login", "tides"];

/// Checks that a call works, and that one does after the token has run out.
#[track_caller]
fn assert_lasts(world: &World, provider: &Provider) {
    let mut client = world.legacy_transport();
    for _ in 0..3 {
        assert_eq!(text_of(&client.result("tools/call", echo())), "hello");
        provider.state().is_access_revoked = true;
    }
}

#[track_caller]
fn assert_handled(flags: &[&str], change: impl FnOnce(&mut State, &str)) -> Provider {
    let provider = Provider::start();
    change(&mut provider.state(), &provider.site.origin());
    let world = World::with_remote(&provider.site, "");
    world.write("secret", "s3cret");
    world.log_in_with(&[&LOGIN, flags].concat(), 0);
    assert_lasts(&world, &provider);
    provider
}

#[test]
fn a_departure_that_weakens_a_check_needs_the_flag_that_its_error_names() {
    type Change = fn(&mut State);
    let cases: [(&str, bool, Change); 5] = [
        ("issuer-mismatch,unlisted-pkce", false, |state| {
            state.issuer_metadata = json!({"issuer": "https://a.test/{tenant}", "code_challenge_methods_supported": null});
        }),
        ("other-resource", false, |state| state.resource_metadata = json!({"resource": "api://t"})),
        ("missing-iss", true, |state| {
            state.issuer_metadata = json!({"authorization_response_iss_parameter_supported": true});
        }),
        ("no-resource", true, |state| {
            state.quirk =
                Some(|_, form| form.get("resource").map(|_| (400, "error=invalid_target")));
        }),
        ("no-resource", true, |state| {
            state.quirk = Some(|request, form| {
                let refusal = r#"{"error":"invalid_grant","error_description":"Bad Resource"}"#;
                (request.path() == "/token" && form.contains_key("resource"))
                    .then_some((400, refusal))
            });
        }),
    ];
    for (what, opens_page, change) in cases {
        let provider = Provider::start();
        change(&mut provider.state());
        let world = World::with_remote(&provider.site, "");
        let refused = |words: &[&str]| match opens_page {
            true => world.log_in_with(words, 2).wait_for_stderr(&format!("`--tolerate {what}`")),
            false => {
                drop(world.run(words).exits(2).says(&format!("`--tolerate {what}`")).says("risk"))
            }
        };
        refused(&LOGIN);
        world.log_in_with(&[&LOGIN[..], &["--tolerate", what]].concat(), 0);
        world.log_in();
        assert_eq!(provider.state().asked["code_challenge_method"], "S256");
        assert_lasts(&world, &provider);
        let review =
            world.run(&["mcp-trust", "approve", "tides", "--yes", "--format", "text"]).ok();
        assert_has(&(review.stdout + &review.stderr), &format!("tolerates {}", &what[..10]));
        refused(&["mcp-bind", "login", "second", "--url", &provider.site.mcp()]);
        refused(&[&LOGIN[..], &["--reset-login"]].concat());
    }
}

#[test]
fn tolerating_one_resource_or_issuer_does_not_admit_a_third() {
    let provider = Provider::start();
    provider.state().resource_metadata = json!({"resource": "api://tides"});
    provider.state().issuer_metadata = json!({"issuer": "https://a.test"});
    let world = World::with_remote(&provider.site, "");
    world.log_in_with(&[&LOGIN[..], &["--tolerate", "other-resource,issuer-mismatch"]].concat(), 0);
    provider.state().extra_answer = "&iss=https://b.test";
    world.log_in_with(&LOGIN, 2).wait_for_stderr("came from the issuer `https://b.test`");
    provider.state().resource_metadata = json!({"resource": "https://bank.test/"});
    world.run(&LOGIN).exits(2).says("`--tolerate other-resource`");
}

#[test]
fn a_server_that_takes_only_id_tokens_gets_one_with_consent() {
    let provider = Provider::start();
    provider.state().spell_tokens = Some(|usual| {
        let (id, refresh) = (&usual["access_token"], &usual["refresh_token"]);
        json!({"access_token": "opaque", "id_token": id, "refresh_token": refresh}).to_string()
    });
    let world = World::with_remote(&provider.site, "");
    world.log_in_with(&[&LOGIN[..], &["--scope", "openid"]].concat(), 0);
    let refused = world.transport().request("tools/call", echo());
    assert_has(undelivered(&refused), "`--tolerate id-token`");
    world.log_in_with(&[&LOGIN[..], &["--tolerate", "id-token"]].concat(), 0);
    assert_lasts(&world, &provider);
}

#[test]
fn a_token_reply_is_read_in_every_spelling() {
    let spellings: [fn(&Value) -> String; 3] = [
        |it| {
            let text = |key: &str| it[key].as_str().unwrap();
            let (access, refresh) = (text("access_token"), text("refresh_token"));
            format!(
                "access_token={access}&refresh_token={refresh}&scope=read%2Cwrite&expires_in=99"
            )
        },
        |it| json!({"ok": true, "scope": "", "authed_user": it}).to_string(),
        |it| {
            let (access, refresh) = (&it["access_token"], &it["refresh_token"]);
            let odd = json!({"access_token": access, "refresh_token": refresh, "expires_in": "3599",
                "scope": ["read"], "error": "", "token_type": null});
            format!("\u{feff}{odd}")
        },
    ];
    for spell in spellings {
        assert_handled(&[], |state, _| state.spell_tokens = Some(spell));
    }
}

#[test]
fn a_refused_refresh_is_tried_in_the_forms_that_providers_need() {
    const NO: (u16, &str) = (400, r#"{"error":"invalid_request"}"#);
    let quirks: [Quirk; 3] = [
        |_, form| form.get("refresh_token").and(form.get("resource")).map(|_| NO),
        |_, form| form.get("refresh_token").filter(|_| !form.contains_key("scope")).map(|_| NO),
        |_, form| {
            let is_entra = form.contains_key("scope") && !form.contains_key("resource");
            form.get("refresh_token").filter(|_| !is_entra).map(|_| (200, NO.1))
        },
    ];
    for quirk in quirks {
        let provider = assert_handled(&[], |state, _| state.quirk = Some(quirk));
        assert_eq!(fields(&provider.posted_to("/token")[1].body)["resource"], provider.site.mcp());
    }
}

#[test]
fn an_outage_at_a_refresh_is_tried_once_and_keeps_the_login() {
    let provider = Provider::start();
    let world = World::logged_in_to(&provider);
    provider.state().is_access_revoked = true;
    provider.state().quirk = Some(|_, form| form.get("refresh_token").map(|_| (503, "")));
    let ran = world.run(&["mcp-hash", "read", "tides"]).exits(2);
    ran.says("try again later").says("/token refused with 503");
    assert_eq!(provider.posted_to("/token").len(), 2);
    provider.state().quirk = None;
    assert_lasts(&world, &provider);
}

#[test]
fn a_secret_is_sent_in_the_way_that_the_provider_takes() {
    const NO: (u16, &str) = (401, r#"{"error":"invalid_client"}"#);
    let quirks: [Quirk; 2] = [
        |_, form| {
            form.get("grant_type").filter(|_| !form.contains_key("client_secret")).map(|_| NO)
        },
        |_, form| form.get("grant_type").and(form.get("client_id")).map(|_| NO),
    ];
    for quirk in quirks {
        let own = ["--client-id", "mine", "--client-secret-file", "secret"];
        assert_handled(&own, |state, _| state.quirk = Some(quirk));
    }
}

#[test]
fn a_refused_registration_is_sent_again_with_fewer_fields() {
    let provider = assert_handled(&[], |state, _| {
        state.quirk = Some(|request, _| request.message.get("application_type").map(|_| (400, "")));
    });
    let accepted = provider.posted_to("/register").pop().unwrap().message;
    assert_eq!(accepted["grant_types"], json!(["authorization_code", "refresh_token"]));
}

#[test]
fn metadata_is_found_at_other_paths_and_read_in_other_spellings() {
    for path in ["/t1/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"]
    {
        assert_handled(&[], |state, origin| {
            state.metadata_path = Some(path);
            state.quirk = Some(|it, _| it.path().ends_with("server/t1").then_some((500, "")));
            state.resource_metadata = json!({
                "resource": ["https://other.test", origin],
                "authorization_servers": ["file:///none", format!("{origin}/t1")],
            });
            state.issuer_metadata = json!({
                "issuer": format!("{origin}/t1/"),
                "code_challenge_methods_supported": "plain S256",
                "scopes_supported": [null],
                "revocation_endpoint": "",
            });
        });
    }
}

#[test]
fn offline_access_is_dropped_if_the_provider_lists_it_and_refuses_it() {
    let provider = Provider::start();
    provider.state().issuer_metadata = json!({"scopes_supported": ["offline_access"]});
    provider.state().quirk = Some(|_, form| {
        form.get("scope").filter(|it| it.contains("offline")).map(|_| (302, "error=invalid_scope"))
    });
    let world = World::with_remote(&provider.site, "");
    let mut login = world.begin_login(&LOGIN);
    browse(&login.way_back);
    login.command.wait_for_stderr("&scope=read\n");
    let said = login.command.stderr();
    let page = said.split_whitespace().rfind(|word| word.contains("/authorize?")).unwrap();
    browse(&way_back_from(page));
    assert_eq!(login.command.wait(), Some(0));
    assert_lasts(&world, &provider);
}
