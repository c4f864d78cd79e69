//! The flags of `mcp-trust add`, and the entry that they describe.

use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::keys::KeyArgs;
use super::server_json::{Described, FromArgs};
use crate::base::places::{Places, from_home};
use crate::base::secrets;
use crate::base::text::excerpt;
use crate::enforce::remote::LoginOptions;
use crate::policy::config::{
    Engine, Entry, Glob, Mount, Network, OnUnlisted, PrivateNetwork, Runtime, references,
};
use crate::policy::spec::Catalog;
use crate::tools::trust::decision::ApprovalArgs;
use crate::tools::trust::set::SetupArgs;

#[derive(Args, Clone, Debug)]
pub struct AddArgs {
    /// What to call the server; with no source, also its name in the catalog; with --from, by
    /// default its name there
    #[arg(required_unless_present = "from")]
    name: Option<String>,

    /// The server's arguments, in which ${workspace}, ${home} and ${credential:NAME} expand; a key
    /// among them is moved to the store
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,

    #[command(flatten)]
    pub(super) source: SourceArgs,

    #[command(flatten)]
    setup: SetupArgs,

    #[command(flatten)]
    from: FromArgs,

    #[command(flatten)]
    pub(super) grants: GrantArgs,

    #[command(flatten)]
    pub(super) keys: KeyArgs,

    #[command(flatten, next_help_heading = "Login, for a remote server that asks for one")]
    pub(super) login: LoginOptions,

    #[command(flatten)]
    pub(super) approval: ApprovalArgs,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Source")]
pub(super) struct SourceArgs {
    /// A profile of the catalog, by name or as a file; the other flags override it
    #[arg(long, value_name = "NAME|FILE", conflicts_with_all = ["image", "path", "url"])]
    pub profile: Option<String>,

    /// npm:NAME@VERSION or pypi:NAME==VERSION; without a version, today's newest is pinned
    #[arg(long, group = "source")]
    pub package: Option<String>,

    /// A container image; a tag is pulled, and its digest is pinned
    #[arg(long, group = "source")]
    pub image: Option<String>,

    /// A local folder of code, which --command runs
    #[arg(long, group = "source", value_name = "DIR")]
    path: Option<String>,

    /// A remote server
    #[arg(long, group = "source")]
    url: Option<String>,

    /// An installed program, or what to run in the package, image or folder: 'node main.js'
    #[arg(long, value_name = "WORDS")]
    command: Option<String>,

    /// Run the package in this image, which must hold Node or Python
    #[arg(long, value_name = "IMAGE")]
    pub base_image: Option<String>,

    /// You write the code in --path: restart when it changes, and let new code and tools pass
    #[arg(long, requires = "path")]
    dev: bool,

    /// Leave what matches in --path out of the pin, and out of the server's sight
    #[arg(long, requires = "path", value_name = "GLOB")]
    ignore: Vec<Glob>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Grants")]
pub(super) struct GrantArgs {
    /// A folder of the workspace that the server may read; DIR:write lets it write too
    #[arg(long, value_name = "DIR")]
    pub mount: Vec<String>,

    /// A folder outside the workspace, likewise
    #[arg(long, value_name = "DIR")]
    pub host_mount: Vec<String>,

    /// Hide the files and folders that match, in the mounts and in --path
    #[arg(long, value_name = "GLOB")]
    hide: Vec<Glob>,

    /// A HOST, *.DOMAIN, HOST:PORT or HOST:FIRST-LAST that the server may reach, or `public` for any
    /// public host
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    pub network: Vec<String>,

    /// When it needs a host or a folder that is not listed: refuse, or ask [default: ask if no
    /// host or folder is given]
    #[arg(long, value_name = "WHAT")]
    on_unlisted: Option<OnUnlisted>,

    /// Tell the server its mounts when it asks for its roots
    #[arg(long)]
    roots: bool,

    /// Let the listed hosts, or the URL's, be on a private network
    #[arg(long)]
    private_network: bool,

    /// Offer the hosts through the proxy variables only, for a server that refuses loopback
    #[arg(long)]
    proxy_only: bool,

    /// A plain variable, never a key; ${workspace} and ${home} expand in the value
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,

    /// A plain header for a remote server, never a key
    #[arg(long, value_name = "NAME:VALUE")]
    header: Vec<String>,

    /// Refuse to send passages of this server's results to other servers
    #[arg(long)]
    private: bool,

    /// What confines the server [default: the config's]
    #[arg(long)]
    runtime: Option<Runtime>,

    /// What runs the image [default: the config's]
    #[arg(long)]
    engine: Option<Engine>,

    /// How long the server may take to start
    #[arg(long, value_name = "SECONDS")]
    start_timeout: Option<f64>,
}

impl AddArgs {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// These flags, with what the file of `--from` says filled in.
    pub(super) fn with_file(&self, catalog: &Catalog) -> Result<Self> {
        let mut all = self.clone();
        let given = [&self.grants.env[..], &self.grants.header].concat();
        let Some(described) = self.from.read(self.name.as_deref(), &given)? else { return Ok(all) };
        let Described { name, package, image, url, args, env, headers, secrets } = described;
        all.name = Some(name);
        all.keys.add_described(secrets, catalog)?;
        (all.source.package, all.source.image, all.source.url) = (package, image, url);
        all.args.splice(..0, args);
        all.grants.env.splice(..0, env);
        all.grants.header.splice(..0, headers);
        all.keys.check_references_are_named(&all.entry(&catalog.places)?)?;
        Ok(all)
    }

    /// Whether a flag says what the server may reach. The entry then gets no grant beyond the flags.
    pub(super) fn spells_out_grants(&self) -> bool {
        let GrantArgs { mount, host_mount, network, .. } = &self.grants;
        [mount, host_mount, network].iter().any(|flags| !flags.is_empty())
    }

    /// Whether a flag gives the source, or the words after `--` start with a program.
    pub(super) fn names_a_source(&self) -> bool {
        let SourceArgs { package, image, path, url, command, .. } = &self.source;
        [package, image, path, url, command].iter().any(|flag| flag.is_some())
            || self.args.first().is_some_and(|word| !word.starts_with('-') && !word.contains("${"))
    }

    /// The entry, less what must be fetched: a package's version and an image's digest.
    pub(super) fn entry(&self, places: &Places) -> Result<Entry> {
        let mut entry = Entry::named(self.name().parse()?);
        entry.args.clone_from(&self.args);
        self.source.fill(&mut entry, places)?;
        self.setup.fill(&mut entry)?;
        self.grants.fill(&mut entry, places)?;
        if entry.url.is_none() && self.grants.on_unlisted.is_none() && !self.spells_out_grants() {
            entry.on_unlisted = OnUnlisted::Ask;
        }
        Ok(entry)
    }
}

impl SourceArgs {
    fn fill(&self, entry: &mut Entry, places: &Places) -> Result<()> {
        (entry.dev, entry.ignore) = (self.dev, self.ignore.clone());
        entry.url = self
            .url
            .as_deref()
            .map(str::parse)
            .transpose()
            .context("--url takes a whole address, as in https://example.com/mcp")?;
        entry.path = self.path.as_deref().map(|path| portable(path, places)).transpose()?;
        entry.command = match &self.command {
            Some(program) if Path::new(program).is_file() => vec![program.clone()],
            Some(line) => shlex::split(line).context("--command has an unclosed quote")?,
            None => Vec::new(),
        };
        if self.package.is_some() || self.image.is_some() || self.url.is_some() {
            return Ok(());
        }
        // As in `add NAME -- PROGRAM…`. Variables expand only in what stays in `args`.
        if entry.command.is_empty() {
            let plain = entry.args.iter().take_while(|word| !word.contains("${")).count();
            entry.command = entry.args.drain(..plain).collect();
        }
        let Some(program) = entry.command.first_mut() else {
            ensure!(entry.path.is_none(), "--path needs a --command to run, as in 'node main.js'");
            bail!("give one of --package, --image, --path, --command or --url, or --from");
        };
        match Path::new(program).file_name().and_then(|name| name.to_str()) {
            Some("npx") => bail!("npx downloads at every start; give --package npm:NAME instead"),
            Some("uvx") => bail!("uvx downloads at every start; give --package pypi:NAME instead"),
            _ if entry.path.is_none() && program.contains('/') => {
                *program = portable(program, places)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl GrantArgs {
    fn fill(&self, entry: &mut Entry, places: &Places) -> Result<()> {
        entry.hide.clone_from(&self.hide);
        for written in &self.mount {
            let mut mount: Mount = written.parse()?;
            if let Ok(inside) = Path::new(&mount.path).strip_prefix(&places.workspace) {
                mount.path = format!("./{}", inside.display()).parse::<Mount>()?.path;
            }
            ensure!(
                !mount.path.starts_with(['/', '~']) && !mount.path.split('/').any(|it| it == ".."),
                "{} is not inside the workspace {}; give it as --host-mount",
                excerpt(&mount.path),
                places.workspace.display()
            );
            entry.mounts.push(mount);
        }
        for written in &self.host_mount {
            let mount: Mount = written.parse()?;
            entry.host_mounts.push(Mount { path: from_home(&mount.path)?, ..mount });
        }
        entry.network = Network::from_words(&self.network)?;
        // Do not quote the value, which may be a key.
        for pair in &self.env {
            let (name, value) = pair.split_once('=').context("--env takes NAME=VALUE")?;
            ensure!(
                !secrets::looks_like_key(name, &references::without(value))
                    || !secrets::keys_in_url(value, secrets::looks_like_key).is_empty(),
                "the value of {0} looks like a key; `--credential {0}` asks for it and stores it",
                excerpt(name)
            );
            entry.env.insert(name.to_owned(), value.to_owned());
        }
        for pair in &self.header {
            let (name, value) = pair.split_once(':').context("--header takes NAME:VALUE")?;
            ensure!(
                !secrets::looks_like_key(name, value.trim()),
                "the value of {0} looks like a key; `--credential NAME=header:{0}` asks for it and \
                 stores it, and for a bearer token `--credential NAME` does",
                excerpt(name)
            );
            entry.headers.insert(name.to_owned(), value.trim().to_owned());
        }
        let timeout = self.start_timeout.map(TryInto::try_into).transpose();
        entry.start_timeout = timeout.map_err(anyhow::Error::msg)?;
        entry.private_network = PrivateNetwork::All(self.private_network);
        (entry.on_unlisted, entry.roots) = (self.on_unlisted.unwrap_or_default(), self.roots);
        (entry.proxy_only, entry.private) = (self.proxy_only, self.private);
        (entry.runtime, entry.engine) = (self.runtime, self.engine);
        Ok(())
    }
}

/// A path typed in a shell, spelled so that the config also works in another home or checkout.
fn portable(typed: &str, places: &Places) -> Result<String> {
    match path::absolute(typed)?.strip_prefix(places.config_folder()) {
        Ok(inside) if !typed.starts_with('~') => Ok(format!("./{}", inside.display())),
        _ => from_home(typed),
    }
}
