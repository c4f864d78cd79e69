# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_mcp_trust_global_optspecs
    string join \n config= workspace= project format= h/help V/version
end

function __fish_mcp_trust_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_mcp_trust_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_mcp_trust_using_subcommand
    set -l cmd (__fish_mcp_trust_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -s V -l version -d 'Print version'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "add" -d 'Install, review and approve a new server, and print its entry for a client'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "catalog" -d 'Search the built-in profiles of well-known servers, which `add NAME` uses'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "import" -d 'Copy the servers of a client\'s config into mcp.toml, and wrap those that are approved'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "unwrap" -d 'Put back the entries that `import --wrap` replaced in a client\'s config'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "join" -d 'After a clone: agree to the project\'s approved servers, install them and give them your keys'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "pull" -d 'Install servers\' packages and images, exactly as the lock has them where it does'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "review" -d 'Start a server in its sandbox, and show its grants, its tools and what has changed'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "approve" -d 'Pin a server\'s code, grants and manifest as they are now, and turn tools on'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "outdated" -d 'List the packages that have a newer version, and exit with 1 if any has'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "update" -d 'Review and approve a newer package or image; the old one works until then'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "tool" -d 'List an approved server\'s tools, or turn some on or off'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "allow" -d 'Let a server reach more hosts, or see more folders'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "set" -d 'Change how a server is installed or started; most changes then need approval'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "list" -d 'Show each server\'s state, runtime, network and mounts, without starting any'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "doctor" -d 'Try each runtime and each approved server, check the files and the clients, and give each fix'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "apparmor" -d 'Allow sandboxes where AppArmor restricts user namespaces, as on Ubuntu 24.04; it needs root'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "names" -d 'Print the names of the servers that a session would have, in the config\'s order'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "show" -d 'Print servers\' specs, one JSON line each when piped'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "remove" -d 'Remove a server from the config and the lock'
complete -c mcp-trust -n "__fish_mcp_trust_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l profile -d 'A profile of the catalog, by name or as a file; the other flags override it' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l package -d 'npm:NAME@VERSION or pypi:NAME==VERSION; without a version, today\'s newest is pinned' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l image -d 'A container image; a tag is pulled, and its digest is pinned' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l path -d 'A local folder of code, which --command runs' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l url -d 'A remote server' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l command -d 'An installed program, or what to run in the package, image or folder: \'node main.js\'' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l base-image -d 'Run the package in this image, which must hold Node or Python' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l ignore -d 'Leave what matches in --path out of the pin, and out of the server\'s sight' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l with -d 'Another PyPI package to install beside the server\'s, as in \'pydantic<2.12\'' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l constraint -d 'A limit on a PyPI dependency, as in \'mcp<2\', or a file of them; `add` also reads UV_CONSTRAINT' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l python -d 'The Python for a PyPI package, as in 3.12 [default: one that the package accepts]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l memory -d 'The server\'s memory limit, as in 2GiB' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l on-drift -d 'What a session does when the manifest is not the approved one [default: the config\'s]' -r -f -a "withhold-server\t''
withhold-changed\t''
stop\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l idle-timeout -d 'Stop it after this long without a call, until the next [default: never; with --lazy, 300]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l from -d 'A server.json, which gives the source, arguments, variables and keys; - is standard input' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l via -d 'Which of its sources to use [default: its first usable package, else its first remote]' -r -f -a "npm\t''
pypi\t''
oci\t''
remote\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l input -d 'A value that the file asks for, never a key' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l mount -d 'A folder of the workspace that the server may read; DIR:write lets it write too' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l host-mount -d 'A folder outside the workspace, likewise' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l hide -d 'Hide the files and folders that match, in the mounts and in --path' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l network -d 'A HOST, *.DOMAIN, HOST:PORT or HOST:FIRST-LAST that the server may reach, or `public` for any public host' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l on-unlisted -d 'When it needs a host or a folder that is not listed: refuse, or ask [default: ask if no host or folder is given]' -r -f -a "ask\t''
refuse\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l env -d 'A plain variable, never a key; ${workspace} and ${home} expand in the value' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l header -d 'A plain header for a remote server, never a key' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l runtime -d 'What confines the server [default: the config\'s]' -r -f -a "auto\t''
bwrap\t''
landlock\t''
podman\t''
docker\t''
seatbelt\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l engine -d 'What runs the image [default: the config\'s]' -r -f -a "auto\t''
podman\t''
docker\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l start-timeout -d 'How long the server may take to start' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l credential -d 'A key that the server needs, by name; a new one\'s value is read from a hidden prompt or standard input. A NAME in capitals is also the variable that the server reads' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l position -d 'Where the key is put: env:VAR, or for a remote server bearer (the default), header:NAME or query:NAME' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l credential-source -d 'Where a new key comes from: store (the default), keychain, env:VAR or file:PATH' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l credential-host -d 'Bind the key for this listed host only [default: every listed host but wildcards]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l sent-as -d 'Where the server sends its key, if not in Authorization, X-Api-Key or the like: header:NAME, query:NAME, field:NAME or path:/START' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l scope -d 'Ask for this scope instead of those that the server suggests; may be repeated' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l client-id -d 'The id of an OAuth client that you registered yourself' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l client-secret-file -d 'A file that holds that client\'s secret' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l client-metadata-url -d 'The https address of a client metadata document, used as the id where that is supported' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l redirect-uri -d 'Where the browser comes back to [default: a free port of 127.0.0.1]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l issuer -d 'The authorization server [default: the one that the server names]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l login-param -d 'Add a provider\'s own parameter to the login page\'s address; NAME= leaves one out' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l tolerate -d 'Accept a departure that weakens a check, for this credential alone; an error names the one that is needed, and its risk' -r -f -a "issuer-mismatch\t'The provider\'s metadata names another issuer than the one that it was fetched for'
unlisted-pkce\t'The provider\'s metadata does not list PKCE with S256, which is sent all the same'
missing-iss\t'The provider promises `iss` in its answer, and leaves it out'
no-resource\t'The provider refuses the `resource` parameter, so it is not sent'
other-resource\t'The token is for a resource that the server\'s URL is not under'
id-token\t'The server takes the ID token in place of the access token'"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l login-timeout -d 'How long to wait for the browser [default: 300]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l expect -d 'Approve only if the manifest has this hash, as a review printed it' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l read -d 'Turn matching tools on as `read`: their calls pass without a question' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l write -d 'Turn matching tools on as `write`: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l ask -d 'How often the tools that --write names are confirmed: always, once per session, or never' -r -f -a "never\t''
session\t''
always\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l undeclared -d 'Turn matching tools on with no stated effect: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l off -d 'Turn matching tools off' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l dev -d 'You write the code in --path: restart when it changes, and let new code and tools pass'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l build -d 'Run npm\'s install scripts, or build PyPI releases that have no wheel, in a sandbox with no mounts and no credentials'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l lazy -d 'Start it at its first call, and stop it when it is idle; for a server that keeps no state'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l roots -d 'Tell the server its mounts when it asks for its roots'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l private-network -d 'Let the listed hosts, or the URL\'s, be on a private network'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l proxy-only -d 'Offer the hosts through the proxy variables only, for a server that refuses loopback'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l private -d 'Refuse to send passages of this server\'s results to other servers'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l no-stand-in -d 'Give the server the real key, and not a stand-in that the proxy swaps on the way out'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l stand-in -d 'Give the server a stand-in even for a key that seems to be a password or a signing secret'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l as-file -d 'Give the server the path of a file that holds the key, as for a service account or a kubeconfig'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l no-browser -d 'Print the address to open on any machine, and take the one that the browser ends at'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l reset-login -d 'Forget the flags and scopes of the last login, which are otherwise used again'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -s y -l yes -d 'Approve without asking; without a terminal nothing is approved otherwise'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l full -d 'Show every field of everything that the server declares'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l accept-hints -d 'Turn on every tool that is not yet decided, with the effect that the server claims for it'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand catalog" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand catalog" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand catalog" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand catalog" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand catalog" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l client -d 'This client\'s own configs, and its configs in the workspace; with FILE, whose file that is' -r -f -a "claude-code\t''
claude-desktop\t''
cursor\t''
vscode\t''
codex\t''
gemini\t''
windsurf\t''
zed\t''
opencode\t''
copilot\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l only -d 'Take only this entry of the client\'s file' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l network -d 'The hosts that a new entry may reach, or `public` or `none`, in place of those proposed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l as -d 'Import an entry under another name, or use a server of the config for it' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l wrap -d 'Point the client at mcp-session for each server that is approved, keeping a backup; on a terminal, offer to review the others first'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l shared -d 'Put a project\'s servers in its own mcp.toml, and wrap them with no path of this machine'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l dry-run -d 'Report what would be imported, and write neither the config nor the client\'s file'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand import" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand unwrap" -l client -d 'This client\'s own configs, and its configs in the workspace; with FILE, whose file that is' -r -f -a "claude-code\t''
claude-desktop\t''
cursor\t''
vscode\t''
codex\t''
gemini\t''
windsurf\t''
zed\t''
opencode\t''
copilot\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand unwrap" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand unwrap" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand unwrap" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand unwrap" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand unwrap" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand join" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand join" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand join" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand join" -s y -l yes -d 'Agree to all that they ask of this machine'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand join" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand join" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand pull" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand pull" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand pull" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand pull" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand pull" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -l tool -d 'Show only the matching tools, prompts and templates, with every field' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -l full -d 'Also show every field of everything that the server declares'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -s y -l yes -d 'Start it without asking, with grants that are not yet agreed to; this approves nothing'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand review" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l expect -d 'Approve only if the manifest has this hash, as a review printed it' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l read -d 'Turn matching tools on as `read`: their calls pass without a question' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l write -d 'Turn matching tools on as `write`: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l ask -d 'How often the tools that --write names are confirmed: always, once per session, or never' -r -f -a "never\t''
session\t''
always\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l undeclared -d 'Turn matching tools on with no stated effect: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l off -d 'Turn matching tools off' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -s y -l yes -d 'Approve without asking; without a terminal nothing is approved otherwise'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l full -d 'Show every field of everything that the server declares'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l accept-hints -d 'Turn on every tool that is not yet decided, with the effect that the server claims for it'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand approve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand outdated" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand outdated" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand outdated" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand outdated" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand outdated" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l expect -d 'Approve only if the manifest has this hash, as a review printed it' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l read -d 'Turn matching tools on as `read`: their calls pass without a question' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l write -d 'Turn matching tools on as `write`: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l ask -d 'How often the tools that --write names are confirmed: always, once per session, or never' -r -f -a "never\t''
session\t''
always\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l undeclared -d 'Turn matching tools on with no stated effect: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l off -d 'Turn matching tools off' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l all -d 'Review in turn each package that has a newer version'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -s y -l yes -d 'Approve without asking; without a terminal nothing is approved otherwise'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l full -d 'Show every field of everything that the server declares'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l accept-hints -d 'Turn on every tool that is not yet decided, with the effect that the server claims for it'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand update" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l read -d 'Turn matching tools on as `read`: their calls pass without a question' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l write -d 'Turn matching tools on as `write`: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l ask -d 'How often the tools that --write names are confirmed: always, once per session, or never' -r -f -a "never\t''
session\t''
always\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l undeclared -d 'Turn matching tools on with no stated effect: each call is confirmed' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l off -d 'Turn matching tools off' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -s y -l yes -d 'Turn tools on without asking; turning them off never asks'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l accept-hints -d 'Turn on every tool that is not yet decided, with the effect that the server claims for it'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand tool" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l key -d 'Also bind this key of the server to the hosts, as NAME or NAME=POSITION' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l real-key -d 'Give the server this key itself, where its stand-in cannot work' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l mount -d 'A folder, as PATH or PATH:write; a relative one starts at the workspace' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l from-log -d 'Offer the hosts that the server was lately refused'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -s y -l yes -d 'Allow them without asking'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand allow" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l env -d 'A plain variable, never a key; ${workspace} and ${home} expand in the value' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l with -d 'Another PyPI package to install beside the server\'s, as in \'pydantic<2.12\'' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l constraint -d 'A limit on a PyPI dependency, as in \'mcp<2\', or a file of them; `add` also reads UV_CONSTRAINT' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l python -d 'The Python for a PyPI package, as in 3.12 [default: one that the package accepts]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l memory -d 'The server\'s memory limit, as in 2GiB' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l on-drift -d 'What a session does when the manifest is not the approved one [default: the config\'s]' -r -f -a "withhold-server\t''
withhold-changed\t''
stop\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l idle-timeout -d 'Stop it after this long without a call, until the next [default: never; with --lazy, 300]' -r
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l build -d 'Run npm\'s install scripts, or build PyPI releases that have no wheel, in a sandbox with no mounts and no credentials'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l lazy -d 'Start it at its first call, and stop it when it is idle; for a server that keeps no state'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand set" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand list" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand list" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand list" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand list" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand list" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand doctor" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand doctor" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand doctor" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand doctor" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand apparmor" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand apparmor" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand apparmor" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand apparmor" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand apparmor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand names" -l role -d 'The caller\'s role, which each server\'s `min_role` is compared with' -r -f -a "guest\t''
user\t''
admin\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand names" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand names" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand names" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand names" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand names" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand show" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand show" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand show" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand show" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand show" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand remove" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand remove" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand remove" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand remove" -l purge -d 'Also delete its private homes, with whatever it has stored there'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand remove" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand remove" -s h -l help -d 'Print help'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "add" -d 'Install, review and approve a new server, and print its entry for a client'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "catalog" -d 'Search the built-in profiles of well-known servers, which `add NAME` uses'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "import" -d 'Copy the servers of a client\'s config into mcp.toml, and wrap those that are approved'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "unwrap" -d 'Put back the entries that `import --wrap` replaced in a client\'s config'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "join" -d 'After a clone: agree to the project\'s approved servers, install them and give them your keys'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "pull" -d 'Install servers\' packages and images, exactly as the lock has them where it does'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "review" -d 'Start a server in its sandbox, and show its grants, its tools and what has changed'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "approve" -d 'Pin a server\'s code, grants and manifest as they are now, and turn tools on'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "outdated" -d 'List the packages that have a newer version, and exit with 1 if any has'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "update" -d 'Review and approve a newer package or image; the old one works until then'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "tool" -d 'List an approved server\'s tools, or turn some on or off'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "allow" -d 'Let a server reach more hosts, or see more folders'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "set" -d 'Change how a server is installed or started; most changes then need approval'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "list" -d 'Show each server\'s state, runtime, network and mounts, without starting any'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "doctor" -d 'Try each runtime and each approved server, check the files and the clients, and give each fix'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "apparmor" -d 'Allow sandboxes where AppArmor restricts user namespaces, as on Ubuntu 24.04; it needs root'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "names" -d 'Print the names of the servers that a session would have, in the config\'s order'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "show" -d 'Print servers\' specs, one JSON line each when piped'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "remove" -d 'Remove a server from the config and the lock'
complete -c mcp-trust -n "__fish_mcp_trust_using_subcommand help; and not __fish_seen_subcommand_from add catalog import unwrap join pull review approve outdated update tool allow set list doctor apparmor names show remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
