//! OAuth discovery from a server's URL: its resource metadata (RFC 9728), then the authorization
//! server's (RFC 8414 or OpenID Connect).

use anyhow::{Context, Result, anyhow, ensure};
use url::{Position, Url};

use super::Challenge;
use super::document::Document;
use super::web::Web;
use crate::base::net::shown;
use crate::enforce::credentials::login::covers;

/// How many of the authorization servers that a server names are tried.
const ISSUERS: usize = 4;

/// All that a login needs to know. Every URL in it has passed `Web::accept`.
pub struct Provider {
    /// What the token is for, spelled as the server spells it.
    pub resource: String,
    pub resource_scopes: Vec<String>,
    /// The issuer whose metadata was fetched. Unlike the one stated there, it cannot be forged.
    pub issuer: String,
    pub stated_issuer: String,
    pub lists_pkce: bool,
    pub authorize: Url,
    pub token: Url,
    pub revoke: Option<Url>,
    /// The authorization server's metadata. Its URLs have not been checked.
    pub metadata: Document,
}

/// Finds the server's authorization server. If the user gave an `issuer`, only that one is tried.
pub fn discover(
    web: &Web,
    server: &Url,
    challenge: &Challenge,
    issuer: Option<&str>,
) -> Result<Provider> {
    let described = resource_metadata(web, server, challenge)?;
    let named = match issuer {
        Some(issuer) => vec![issuer.to_owned()],
        None => described.list("authorization_servers"),
    };
    let (issuer, metadata) = match &named[..] {
        [] => metadata_of_2025_03_26(web, server, &described)?,
        [first, others @ ..] => named_metadata(web, first).or_else(|error| {
            let mut others = others.iter().take(ISSUERS - 1);
            others.find_map(|other| named_metadata(web, other).ok()).ok_or(error)
        })?,
    };
    let endpoint = |what: &str| {
        let written = metadata.text(&format!("{what}_endpoint"));
        let written = written.with_context(|| format!("its metadata has no {what} endpoint"))?;
        web.accept(&format!("{what} endpoint"), &written)
    };
    let resources = described.list("resource");
    let resource = resources.iter().find(|it| covers(it, server)).or(resources.first());
    Ok(Provider {
        resource: resource.cloned().unwrap_or_else(|| canonical(server)),
        resource_scopes: described.list("scopes_supported"),
        issuer,
        stated_issuer: metadata.text("issuer").unwrap_or_default(),
        lists_pkce: metadata.lists("code_challenge_methods_supported", "S256"),
        authorize: endpoint("authorization")?,
        token: endpoint("token")?,
        revoke: endpoint("revocation").ok(),
        metadata,
    })
}

/// Whether two issuers have their metadata at the same address. They may differ in a final slash,
/// a default port or the case of the host.
pub fn is_same_issuer(one: &str, other: &str) -> bool {
    let plain = |issuer| Url::parse(issuer).ok().map(|it| it.as_str().trim_end_matches('/').into());
    plain(one).is_some_and(|one: String| Some(one) == plain(other))
}

/// The server's resource metadata, which is empty if it has none.
fn resource_metadata(web: &Web, server: &Url, challenge: &Challenge) -> Result<Document> {
    // A server behind a proxy may name its inner address, so the usual places are tried even then.
    let named = challenge.resource_metadata.as_ref().map(|named| {
        web.accept("resource metadata", server.join(named).as_ref().map_or(named, Url::as_str))
    });
    let (well_known, path) = ("/.well-known/oauth-protected-resource", path_of(server));
    let usual = [format!("{well_known}{path}"), well_known.into(), format!("{path}{well_known}")];
    let places = named.iter().flatten().cloned().chain(usual.map(|path| at(server, &path)));
    let is_metadata =
        |found: &Document| found.has("resource") || found.has("authorization_servers");
    match web.find(places, is_metadata, |_| true)? {
        Some(found) => Ok(found),
        None => named.transpose().map(|_| Document::default()),
    }
}

fn named_metadata(web: &Web, named: &str) -> Result<(String, Document)> {
    // Some servers name the document in place of its issuer.
    let issuer = WELL_KNOWN.iter().fold(named.to_owned(), |name, it| name.replacen(it, "", 1));
    let url = web.accept("authorization server", &issuer)?;
    let found = issuer_metadata(web, &url)?.ok_or_else(|| {
        let tried: Vec<_> = places_of(&url).iter().take(2).map(shown).collect();
        anyhow!(
            "its authorization server has no metadata at {} or their variants; \
             --issuer names another",
            tried.join(", ")
        )
    })?;
    Ok((issuer, found))
}

const WELL_KNOWN: [&str; 2] =
    ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"];

/// Where an issuer's metadata may be: the three places of the specification, then others in use.
fn places_of(issuer: &Url) -> [Url; 6] {
    let ([oauth, openid], path) = (WELL_KNOWN, path_of(issuer));
    [[oauth, path], [openid, path], [path, openid], [path, oauth], [oauth, ""], [openid, ""]]
        .map(|parts| at(issuer, &parts.concat()))
}

/// The first metadata that states this issuer, or else the first of any.
fn issuer_metadata(web: &Web, issuer: &Url) -> Result<Option<Document>> {
    web.find(
        places_of(issuer),
        |found| found.has("authorization_endpoint"),
        |found| found.text("issuer").is_some_and(|it| is_same_issuer(&it, issuer.as_str())),
    )
}

/// Discovery for revision 2025-03-26, in which a server names no authorization server. Its origin
/// is the issuer, and if that has no metadata either, the endpoints have fixed paths.
fn metadata_of_2025_03_26(
    web: &Web,
    server: &Url,
    described: &Document,
) -> Result<(String, Document)> {
    let origin = server.origin().ascii_serialization();
    for issuer in [origin.clone(), canonical(server)] {
        if let Some(found) = issuer_metadata(web, &issuer.parse()?)? {
            // A server may keep its origin's metadata under its own path.
            let is_origin = found.text("issuer").is_some_and(|it| is_same_issuer(&it, &origin));
            return Ok((if is_origin { origin } else { issuer }, found));
        }
    }
    ensure!(!described.has("resource"), "it names no authorization server; give --issuer");
    let assumed = serde_json::json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
    });
    Ok((origin, serde_json::from_value(assumed)?))
}

fn canonical(server: &Url) -> String {
    let end = if server.path() == "/" { Position::AfterPort } else { Position::AfterPath };
    server[..end].to_owned()
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}
