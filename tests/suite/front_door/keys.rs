//! Keys in a client's file, and placeholders for them.

use serde_json::json;

use super::*;
use crate::remote::{server, site::Site};
use crate::support::{Run, assert_has, assert_lacks, text_of};

const KEY: &str = "tide-demo-7Qx2Lm9v";
const RANDOM: &str = "demo_k3x9q7w2z5r8t4y6u1p0a3s5d7f9";

#[test]
fn literal_keys_move_to_the_store_and_still_reach_their_host() {
    let (world, site) = (World::new(), Site::start(server::stateless));
    let headers = json!({"Authorization": format!("Bearer {KEY}1"), "X-Api-Key": format!("{KEY}2"), "X-Region": "north"});
    let url = format!("{}?v=2&apiKey={KEY}3", site.mcp());
    let file = file_with(&world, json!({"a": {"type": "http", "url": url, "headers": headers}}));
    let first = import(&world, &file, &[]).ok();
    assert!(site.all().is_empty(), "import contacted the server");
    wrap(&world, &file, &["a"]).ok();
    for text in
        [first.stdout, world.read(&file), world.read(&world.config), world.read(&world.lock)]
    {
        assert_lacks(&text, KEY);
    }

    let wrapped = parsed(&world, &file)["mcpServers"]["a"].take();
    assert_eq!(wrapped["type"], "stdio");
    assert_eq!(text_of(&start(&world, &wrapped).call("echo", json!({"text": "hi"}))), "hi");
    let call = site.seen("tools/call").remove(0);
    assert_eq!(call.header("authorization"), format!("Bearer {KEY}1"));
    assert_eq!((call.header("x-api-key"), call.header("x-region")), (&*format!("{KEY}2"), "north"));
    assert_has(&call.target, &format!("v=2&apiKey={KEY}3"));
}

#[test]
fn placeholders_stay_references_and_an_unset_one_sends_nothing() {
    let site = Site::start(server::stateless);
    for (path, written, variable, handed_on) in [
        (".cursor/mcp.json", "${env:TIDE_KEY}", "TIDE_KEY", "${env:TIDE_KEY}"),
        (".mcp.json", "${TIDE_KEY}", "TIDE_KEY", "${TIDE_KEY:-}"),
        (".mcp.json", "${TIDE_KEY:-none}", "TIDE_KEY", "${TIDE_KEY:-none}"),
        ("opencode.json", "{env:TIDE_KEY}", "TIDE_KEY", "{env:TIDE_KEY}"),
        (".github/mcp.json", "$TIDE_KEY", "TIDE_KEY", "${TIDE_KEY}"),
        (".cursor/mcp.json", "%TIDE_KEY%", "TIDE_KEY", "${env:TIDE_KEY}"),
        (".gemini/settings.json", "$TIDE_KEY", "TIDE_KEY", "${TIDE_KEY:-}"),
        (".vscode/mcp.json", "${input:tide-key}", "MCP_INPUT_TIDE_KEY", "${input:tide-key}"),
    ] {
        let world = World::new();
        let remote =
            json!({"url": site.mcp(), "headers": {"Authorization": format!("Bearer {written}")}});
        let file = world.write(path, json!({"mcpServers": {"a": remote}}).to_string());
        import(&world, &file, &[]).ok();
        let approve = || trust_command(&world, &["approve", "a", "--yes", "--read", "*"]);
        site.forget();
        assert_ne!(approve().run().says(&format!("{variable} is not set")).code, Some(0));
        assert!(site.all().is_empty());

        approve().env(variable, KEY).run().ok();
        assert_eq!(site.seen("tools/list")[0].header("authorization"), format!("Bearer {KEY}"));
        import(&world, &file, &["--wrap"]).ok();
        assert_eq!(parsed(&world, &file)["mcpServers"]["a"]["env"], json!({variable: handed_on}));
    }
}

#[test]
fn codex_is_told_which_variables_to_pass_on() {
    let (world, site) = (World::new(), Site::start(server::stateless));
    let text =
        format!("[mcp_servers.a]\nurl = '{}'\nbearer_token_env_var = 'TIDE_KEY'\n", site.mcp());
    let file = world.write(".codex/config.toml", text);
    import(&world, &file, &[]).ok();
    trust_command(&world, &["approve", "a", "--yes", "--read", "*"])
        .env("TIDE_KEY", KEY)
        .run()
        .ok();
    import(&world, &file, &["--wrap"]).ok();
    assert_eq!(parsed(&world, &file)["mcp_servers"]["a"]["env_vars"], json!(["TIDE_KEY"]));
}

#[test]
fn a_local_servers_key_is_stored_and_bound_to_no_host_until_one_is_known() {
    let world = World::new();
    world.write(
        "tide.env",
        format!("\u{feff}# keys\r\nexport TIDE_KEY=\"{KEY}\"\r\nMODE=calm # x\r\n"),
    );
    let mut local = example(&[]);
    local["envFile"] = json!("${workspaceFolder}/tide.env");
    let file = file_with(&world, json!({"a": local}));
    import(&world, &file, &[]).ok();
    assert_eq!(entry(&world, "a")["on_unlisted"], "ask");
    assert_lacks(&world.read(&world.config), "[[binding]]");
    assert_eq!(entry(&world, "a")["env"], json!({"MODE": "calm"}));
    wrap(&world, &file, &["a"]).ok();
    assert_has(&world.read(world.data.join("secrets/a-tide-key.json")), &format!("\"{KEY}\""));
    assert_lacks(&world.read(&world.config), KEY);
}

#[test]
fn a_key_in_an_argument_or_a_url_is_neither_copied_nor_printed() {
    let world = World::new();
    let servers = json!({
        "option": example(&["--token", KEY]),
        "joined": example(&[&format!("--api-key={KEY}")]),
        "database": example(&[&format!("postgres://demo:{KEY}@db.test/boats")]),
        "query": example(&[&format!("https://notes.test/?api_key={KEY}")]),
        "object": example(&["--settings", &json!({"apiKey": KEY}).to_string()]),
        "header": example(&["-H", &format!("Authorization: Bearer {KEY}")]),
        "bare": example(&["start", RANDOM]),
        "segment": {"url": format!("https://notes.test/s/{RANDOM}/mcp")},
        "inner": example(&[&format!("--url=https://notes.test/{RANDOM}")]),
        "variable": example(&["--with", "${TIDE_KEY}"]),
        "path": {"url": "https://notes.test/${TIDE_KEY}/mcp"},
        "user": {"url": format!("https://demo:{KEY}@notes.test/mcp")},
        "git": {"command": "npx", "args": [format!("git+https://demo:{KEY}@code.test/a")]},
    });
    file_with(&world, servers);
    let ran = trust_command(&world, &["import", "client.json"]).env("TIDE_KEY", KEY).run().exits(1);
    let config = world.read(&world.config);
    assert_lacks(&format!("{ran:?}{config}"), KEY);
    assert_lacks(&format!("{ran:?}{config}"), RANDOM);
    assert_has(&config, "https://notes.test/s/${credential:segment-key}/mcp");
    assert!(config.contains("postgres://demo:${credential:database-key}@db.test/boats"));
    assert!(config.contains("https://notes.test/${credential:path-key}/mcp"), "{config}");
}

#[test]
fn a_stored_key_of_the_same_name_is_not_overwritten() {
    let world = World::new();
    let other = ["mcp-bind", "set", "a-token", "--config", "other.toml"];
    world.command(&other).run_with("another-configs-key").ok();
    let headers = json!({"Authorization": format!("Bearer {KEY}")});
    let file = file_with(&world, json!({"a": {"url": "https://notes.test/", "headers": headers}}));
    import(&world, &file, &[]).ok().prints("`a-token-2`");
    assert_has(&world.read(world.data.join("secrets/a-token.json")), "another-configs-key");
}

#[test]
fn keys_are_told_from_settings_by_name_and_by_content() {
    let (world, mut local) = (World::new(), example(&[]));
    let plain = json!({
        "AUTH_MODE": "oauth", "MAX_TOKENS": "100", "TOKEN_URL": "https://a.test/t",
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", "AUTH": "oauth2", "USE_AUTH": "yes",
        "JIRA_PROJECT_KEY": "TIDE", "SORT_KEY": "name", "SHEET_ID": RANDOM,
        "ENGINE": "tide-3-5-harbour-20241022-q4", "FUNCTION_TAG_KEY": "team",
    });
    local["env"] = plain.clone();
    for name in ["MYSQL_PWD", "SSH_PASSPHRASE", "API_KEY_PROD", "openaiApiKey"] {
        local["env"][name] = json!(KEY);
    }
    local["env"]["LICENCE"] = json!(RANDOM);
    local["env"]["SEAT"] = json!("4815162342108151fadedcafebeefbad");
    local["env"]["DB_PASSWORD"] = json!("HighTideAtNoon");
    local["env"]["CHAT_WEBHOOK_URL"] = json!("https://chat.test/rest/1/k3x9q7w2/");
    local["env"]["CONNECTION"] = json!(format!("Server=db;User Id=a;Password={KEY}"));
    local["env"]["HEADERS"] = json!(json!({"Authorization": format!("Bearer {KEY}")}).to_string());
    import(&world, &file_with(&world, json!({"a": local})), &[]).ok();
    assert_eq!(entry(&world, "a")["env"], plain);
    assert_eq!(entry(&world, "a")["credentials"].as_array().unwrap().len(), 10);
}

#[test]
fn a_local_server_gets_a_stand_in_wherever_one_can_work() {
    let (world, mut local) = (World::new(), example(&[]));
    let keys = [
        ("TIDE_API_KEY", KEY, true),
        ("HARBOUR_TOKEN", "${UNSET_TOKEN}", true),
        ("AWS_SECRET_ACCESS_KEY", RANDOM, true),
        ("TILL_SECRET_KEY", "sk_demo_k3x9q7w2z5r8t4y6u1p0", true),
        ("COIN_API_KEY", KEY, false),
        ("COIN_SECRET_KEY", RANDOM, false),
        ("BOT_TOKEN", &format!("123456:{RANDOM}"), false),
        ("NOTEBOOK", RANDOM, false),
        ("DATABASE_URL", &format!("postgres://demo:{KEY}@db.test/boats"), false),
        ("CACHE_URL", "${input:cache}", false),
        ("SHORT_TOKEN", "${SHORT_TOKEN}", false),
    ];
    keys.iter().for_each(|(name, value, _)| local["env"][name] = json!(value));
    file_with(&world, json!({"a": local}));
    let ran = trust_command(&world, &["import", "client.json"]).env("SHORT_TOKEN", "a1").run().ok();
    assert_noted(&ran, "a", "it gets `a-database-url` itself, not a stand-in, since");
    let uses = entry(&world, "a")["credentials"].take();
    for (name, _, wanted) in keys {
        let used =
            uses.as_array().unwrap().iter().find(|it| it["position"] == format!("env:{name}"));
        assert_eq!(used.unwrap()["stand_in"] == true, wanted, "{name}");
    }

    let mut search = example(&[]);
    search["env"] = json!({"SEARCH_URL": format!("https://demo:{KEY}@search.test/")});
    import(&world, &file_with(&world, json!({"s": search})), &[]).ok();
    let search = entry(&world, "s");
    assert_eq!(search["env"]["SEARCH_URL"], "https://demo:${credential:s-key}@search.test/");
    assert_eq!(search["credentials"][0]["stand_in"], true);

    for (name, variable, value) in
        [("plain", "TIDE_URL", "http://nas.test:8123"), ("lax", "TIDE_SSL_VERIFY", "False")]
    {
        let mut local = example(&[]);
        local["env"] = json!({"TIDE_API_KEY": KEY, variable: value});
        let ran = import(&world, &file_with(&world, json!({name: local})), &[]).ok();
        assert_noted(&ran, name, "not a stand-in");
    }
}

#[test]
fn a_remote_servers_name_and_password_become_a_basic_header() {
    let (world, site) = (World::new(), Site::start(server::stateless));
    let url = site.mcp().replace("://", "://demo:high%40tide@");
    wrap(&world, &file_with(&world, json!({"a": {"url": url}})), &["a"]).ok();
    assert_eq!(site.seen("tools/list")[0].header("authorization"), "Basic ZGVtbzpoaWdoQHRpZGU=");
    assert_eq!(entry(&world, "a")["url"], site.mcp());
}

#[test]
fn an_aws_profile_becomes_its_own_keys_and_region() {
    let world = World::new();
    let profile = |name: &str| {
        format!("[{name}]\naws_access_key_id = {KEY}{name}\naws_secret_access_key={RANDOM}{name}\n")
    };
    world.write(
        world.home.join(".aws/credentials"),
        ["default", "dev", "ops"].map(profile).concat(),
    );
    let config = "[profile dev]\nregion = 'eu-west-3' # Paris\n[profile ops]\nrole_arn = arn:aws:iam::1:role/a\n";
    world.write(world.home.join(".aws/config"), config);
    let [dev, ops] = ["dev", "ops"].map(|name| {
        let mut local = example(&[]);
        local["env"] = json!({"AWS_PROFILE": name});
        local
    });
    let ran = import(&world, &file_with(&world, json!({"dev": dev, "ops": ops})), &[]).ok();
    assert_noted(&ran, "ops", "has no keys to copy");
    assert!(entry(&world, "ops")["credentials"].is_null());

    let dev = entry(&world, "dev");
    assert!(dev["env"]["AWS_PROFILE"].is_null() && dev["env"]["AWS_DEFAULT_REGION"] == "eu-west-3");
    assert_eq!(dev["env"]["AWS_ACCESS_KEY_ID"], format!("{KEY}dev"));
    assert_eq!(dev["credentials"][0]["stand_in"], true);
    let stored = world.read(world.data.join("secrets/dev-aws-secret-access-key.json"));
    assert_has(&stored, &format!("{RANDOM}dev"));
    assert_lacks(&(ran.stdout + &world.read(&world.config)), RANDOM);

    let mut cloned = example(&[]);
    cloned["env"] = json!({"AWS_PROFILE": "default"});
    world.write("clone/.git/HEAD", "");
    for (name, file) in [("known", ".mcp.json"), ("other", "clone/docs/servers.json")] {
        let file = world.write(file, json!({"mcpServers": {name: cloned}}).to_string());
        assert_noted(&import(&world, &file, &[]).ok(), name, "is not copied");
        assert!(entry(&world, name)["credentials"].is_null());
    }
}

#[test]
fn the_default_aws_profile_is_offered_only_as_a_stand_in_that_goes_to_no_host() {
    let world = World::new();
    let keys = format!(
        "[default]\r\naws_access_key_id = AKIA{}\r\naws_secret_access_key = {RANDOM}\r\n",
        "7QX2LM9V".repeat(2)
    );
    world.write(world.home.join(".aws/credentials"), keys);
    let with = |env| {
        let mut local = example(&[]);
        local["env"] = env;
        local
    };
    let servers = json!({
        "aws": with(json!({"AWS_REGION": "eu-west-3"})),
        "other": with(json!({"REGION": "north"})),
        "own": with(json!({"AWS_ACCESS_KEY_ID": "own"})),
        "hosted": with(json!({"AWS_REGION": "eu-west-3", "URL": "https://api.tides.test"})),
        "lax": with(json!({"AWS_REGION": "eu-west-3", "TLS_SKIP_VERIFY": "true"})),
    });
    let ran = import(&world, &file_with(&world, servers), &[]).ok();
    assert_noted(&ran, "aws", "you are asked before they go to any host");
    let aws = entry(&world, "aws");
    assert_eq!(aws["credentials"][0]["stand_in"], true);
    assert_eq!(aws["env"]["AWS_DEFAULT_REGION"], "eu-west-3");
    assert_has(&world.read(world.data.join("secrets/aws-aws-secret-access-key.json")), RANDOM);
    assert_lacks(&world.read(&world.config), "[[binding]]");
    assert_noted(&ran, "lax", "gets no key");

    world.write("clone/.git/HEAD", "");
    let cloned = json!({"mcpServers": {"cloned": with(json!({"AWS_REGION": "us-east-1"}))}});
    let file = world.write("clone/.mcp.json", cloned.to_string());
    assert_noted(&import(&world, &file, &[]).ok(), "cloned", "is not copied");
    for name in ["other", "own", "hosted", "lax", "cloned"] {
        assert!(entry(&world, name)["credentials"].is_null(), "{name}");
    }
}

#[test]
fn a_key_file_among_other_files_is_given_alone_and_never_for_a_projects_file() {
    let world = World::new();
    let with = |variable: &str, file: &str| {
        let mut local = example(&[]);
        local["env"] = json!({variable: world.write(world.home.join(file), format!("{KEY}\n"))});
        local
    };
    let mut flagged = example(&[]);
    flagged["args"].as_array_mut().unwrap().push("--kubeconfig=~/.kube/config".into());
    let servers = json!({
        "home": with("GOOGLE_APPLICATION_CREDENTIALS", "tides-1234.json"),
        "kube": with("KUBECONFIG", ".kube/config"),
        "saved": with("CONFIG", "Downloads/service-account.json"),
        "stored": with("STORAGE_ACCOUNT_FILE", "Downloads/sa.json"),
        "flagged": flagged,
        "output": with("DB_PATH", "Documents/account.json"),
        "apart": with("KEY_FILE", "tides/key.json"),
    });
    let ran = import(&world, &file_with(&world, servers), &[]).ok();
    for name in ["home", "kube", "saved", "stored", "flagged"] {
        assert_noted(&ran, name, "none of the files beside it");
        let entry = entry(&world, name);
        assert!(
            entry["credentials"][0]["as_file"] == true && entry["host_mounts"].is_null(),
            "{entry}"
        );
    }
    assert_has(
        &entry(&world, "flagged")["args"].to_string(),
        "--kubeconfig=${credential:flagged-key}",
    );
    assert_has(&world.read(&world.config), "file:~/.kube/config");
    assert_eq!(entry(&world, "apart")["host_mounts"], json!(["~/tides:read"]));
    assert_eq!(entry(&world, "output")["host_mounts"], json!(["~/Documents:write"]));

    world.write("clone/.git/HEAD", "");
    let cloned = json!({"mcpServers": {"cloned": with("SSH_KEY", ".ssh/id_ed25519")}});
    for file in ["clone/.mcp.json".into(), world.home.join(".claude/plugins/a/servers.json")] {
        let ran = import(&world, &world.write(file, cloned.to_string()), &[]);
        assert_has(&(ran.stdout + &ran.stderr), "holds secrets");
    }
    assert_lacks(&world.read(&world.config), ".ssh");
}

#[test]
fn an_argument_that_joins_an_id_and_a_secret_gets_no_stand_in() {
    let world = World::new();
    let joined = format!("AC7{RANDOM}/SK7:{RANDOM}");
    let ran = import(&world, &file_with(&world, json!({"a": example(&[&joined])})), &[]).ok();
    assert_noted(&ran, "a", "it has two parts");
    assert_eq!(entry(&world, "a")["credentials"], json!([{"name": "a-key", "position": "inline"}]));
}
