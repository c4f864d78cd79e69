//! OAuth discovery from a server's URL: its resource metadata (RFC 9728), then the authorization
//! server's (RFC 8414 or OpenID Connect).

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use url::{Position, Url};

use super::Challenge;
use super::web::Web;
use crate::base::net::shown;
use crate::base::text::excerpt;
use crate::enforce::credentials::login::covers;

/// All that a login needs to know. Every URL in it has passed `Web::accept`.
pub struct Provider {
    /// What the token is for, spelled as the server spells it.
    pub resource: String,
    pub resource_scopes: Vec<String>,
    pub issuer: String,
    pub authorize: Url,
    pub token: Url,
    pub register: Option<Url>,
    pub revoke: Option<Url>,
    pub auth_methods: Option<Vec<String>>,
    pub offers_offline_access: bool,
    pub takes_metadata_urls: bool,
    pub promises_iss: bool,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct IssuerMetadata {
    issuer: String,
    authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    registration_endpoint: Option<String>,
    revocation_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    client_id_metadata_document_supported: Option<bool>,
    authorization_response_iss_parameter_supported: Option<bool>,
}

/// Finds the server's authorization server. If the user gave an `issuer`, only that one is tried.
pub fn discover(
    web: &Web,
    server: &Url,
    challenge: &Challenge,
    issuer: Option<&str>,
) -> Result<Provider> {
    let described = resource_metadata(web, server, challenge)?;
    let named = described.as_ref().and_then(|found| found.authorization_servers.as_ref()?.first());
    let metadata = match issuer.or(named.map(String::as_str)) {
        Some(issuer) => issuer_metadata(web, issuer)?.with_context(|| {
            format!("its authorization server {} has no metadata", excerpt(issuer))
        })?,
        None if described.is_some() => bail!("it names no authorization server; give --issuer"),
        None => metadata_of_2025_03_26(web, server)?,
    };
    let has = |list: &Option<Vec<String>>, word| list.iter().flatten().any(|item| item == word);
    ensure!(
        has(&metadata.code_challenge_methods_supported, "S256"),
        "its authorization server does not offer PKCE with S256, without which a login can be stolen"
    );
    let endpoint = |what, written: &Option<String>| {
        written.as_ref().map(|written| web.accept(what, written)).transpose()
    };
    let required = |what, written| endpoint(what, written)?.with_context(|| format!("no {what}"));
    let (resource, resource_scopes) = match described {
        Some(found) => (found.resource, found.scopes_supported.unwrap_or_default()),
        None => (canonical(server), Vec::new()),
    };
    Ok(Provider {
        resource,
        resource_scopes,
        authorize: required("authorization endpoint", &metadata.authorization_endpoint)?,
        token: required("token endpoint", &metadata.token_endpoint)?,
        register: endpoint("registration endpoint", &metadata.registration_endpoint)?,
        revoke: endpoint("revocation endpoint", &metadata.revocation_endpoint)?,
        offers_offline_access: has(&metadata.scopes_supported, "offline_access"),
        takes_metadata_urls: metadata.client_id_metadata_document_supported == Some(true),
        promises_iss: metadata.authorization_response_iss_parameter_supported == Some(true),
        auth_methods: metadata.token_endpoint_auth_methods_supported,
        issuer: metadata.issuer,
    })
}

fn resource_metadata(
    web: &Web,
    server: &Url,
    challenge: &Challenge,
) -> Result<Option<ResourceMetadata>> {
    let mut places = Vec::new();
    if let Some(named) = &challenge.resource_metadata {
        places.push(web.accept("resource metadata", named)?);
    }
    let well_known = "/.well-known/oauth-protected-resource";
    places.extend(
        [format!("{well_known}{}", path_of(server)), well_known.to_owned()]
            .map(|path| at(server, &path)),
    );
    let Some(found) = first_document::<ResourceMetadata>(web, places)? else { return Ok(None) };
    // Otherwise a server could make us fetch a token for another service, and then receive it.
    ensure!(
        covers(&found.resource, server),
        "it asks for a token for `{}`, which is not {}",
        excerpt(&found.resource),
        shown(server)
    );
    Ok(Some(found))
}

fn issuer_metadata(web: &Web, issuer: &str) -> Result<Option<IssuerMetadata>> {
    let url = web.accept("authorization server", issuer)?;
    let path = path_of(&url);
    let places = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let places = places.iter().map(|path| at(&url, path)).collect();
    let Some(found) = first_document::<IssuerMetadata>(web, places)? else { return Ok(None) };
    // A bare origin is the one case with two spellings: many libraries add the slash.
    let is_same = found.issuer == issuer
        || (path.is_empty() && found.issuer.trim_end_matches('/') == issuer.trim_end_matches('/'));
    ensure!(
        is_same,
        "the metadata of {} names another issuer, `{}`",
        shown(&url),
        excerpt(&found.issuer)
    );
    Ok(Some(found))
}

/// Discovery for revision 2025-03-26, which has no resource metadata. The server's origin is the
/// issuer, and if that has no metadata either, its endpoints have fixed paths.
fn metadata_of_2025_03_26(web: &Web, server: &Url) -> Result<IssuerMetadata> {
    let issuer = server.origin().ascii_serialization();
    Ok(issuer_metadata(web, &issuer)?.unwrap_or_else(|| IssuerMetadata {
        authorization_endpoint: Some(format!("{issuer}/authorize")),
        token_endpoint: Some(format!("{issuer}/token")),
        registration_endpoint: Some(format!("{issuer}/register")),
        code_challenge_methods_supported: Some(vec!["S256".to_owned()]),
        issuer,
        ..IssuerMetadata::default()
    }))
}

fn first_document<T: serde::de::DeserializeOwned>(
    web: &Web,
    mut places: Vec<Url>,
) -> Result<Option<T>> {
    places.dedup();
    places.iter().find_map(|place| web.document(place).transpose()).transpose()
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
