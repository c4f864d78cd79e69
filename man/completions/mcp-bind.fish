# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_mcp_bind_global_optspecs
    string join \n config= workspace= project h/help V/version
end

function __fish_mcp_bind_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_mcp_bind_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_mcp_bind_using_subcommand
    set -l cmd (__fish_mcp_bind_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -s V -l version -d 'Print version'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "set" -d 'Store a credential\'s value, from a hidden prompt or standard input'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "list" -d 'Show the credentials and their bindings, without values'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "remove" -d 'Delete a credential\'s value and, if no server uses it, the credential and its bindings'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "grant" -d 'Let a class of credential go to a host'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "revoke" -d 'Take a binding away; running sessions lose it at their next call'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "login" -d 'Log in to a remote server with OAuth, in a browser'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "logout" -d 'Delete a login\'s tokens, and ask its provider to revoke them'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "refresh" -d 'Refresh a login\'s token, if half of its life has passed'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "check" -d 'Answer questions about bindings'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "resolve" -d 'Add the binding verdicts to specs'
complete -c mcp-bind -n "__fish_mcp_bind_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand set" -l class -d 'The class that bindings know a new credential by [default: its name]' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand set" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand set" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand set" -l keychain -d 'Keep a new credential in the desktop\'s keychain, not in the private store'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand set" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand set" -s h -l help -d 'Print help'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand list" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand list" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand list" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand list" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand list" -s h -l help -d 'Print help'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand remove" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand remove" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand remove" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand remove" -s h -l help -d 'Print help'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand grant" -l position -d 'Where it may be put: env:NAME, header:NAME, bearer, query:NAME, field:NAME, path:/START or argument; repeatable [default: where the config\'s servers take it]' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand grant" -l method -d 'An HTTP method that may carry it; repeatable' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand grant" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand grant" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand grant" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand grant" -s h -l help -d 'Print help'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand revoke" -l position -d 'Revoke this position only; repeatable' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand revoke" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand revoke" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand revoke" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand revoke" -s h -l help -d 'Print help'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l url -d 'For the credential of a contained server: the service that the token is for' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l scope -d 'Ask for this scope instead of those that the server suggests; may be repeated' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l client-id -d 'The id of an OAuth client that you registered yourself' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l client-secret-file -d 'A file that holds that client\'s secret' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l client-metadata-url -d 'The https address of a client metadata document, used as the id where that is supported' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l redirect-uri -d 'Where the browser comes back to [default: a free port of 127.0.0.1]' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l issuer -d 'The authorization server [default: the one that the server names]' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l login-param -d 'Add a provider\'s own parameter to the login page\'s address; NAME= leaves one out' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l tolerate -d 'Accept a departure that weakens a check, for this credential alone; an error names the one that is needed, and its risk' -r -f -a "issuer-mismatch\t'The provider\'s metadata names another issuer than the one that it was fetched for'
unlisted-pkce\t'The provider\'s metadata does not list PKCE with S256, which is sent all the same'
missing-iss\t'The provider promises `iss` in its answer, and leaves it out'
no-resource\t'The provider refuses the `resource` parameter, so it is not sent'
other-resource\t'The token is for a resource that the server\'s URL is not under'
id-token\t'The server takes the ID token in place of the access token'"
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l login-timeout -d 'How long to wait for the browser [default: 300]' -r
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l private-network -d 'Let the name in --url lead to a private address'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l no-browser -d 'Print the address to open on any machine, and take the one that the browser ends at'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l reset-login -d 'Forget the flags and scopes of the last login, which are otherwise used again'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand login" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand logout" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand logout" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand logout" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand logout" -s h -l help -d 'Print help'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand refresh" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand refresh" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand refresh" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand refresh" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand check" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand check" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand check" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand resolve" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand resolve" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand resolve" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand resolve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "set" -d 'Store a credential\'s value, from a hidden prompt or standard input'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "list" -d 'Show the credentials and their bindings, without values'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "remove" -d 'Delete a credential\'s value and, if no server uses it, the credential and its bindings'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "grant" -d 'Let a class of credential go to a host'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "revoke" -d 'Take a binding away; running sessions lose it at their next call'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "login" -d 'Log in to a remote server with OAuth, in a browser'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "logout" -d 'Delete a login\'s tokens, and ask its provider to revoke them'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "refresh" -d 'Refresh a login\'s token, if half of its life has passed'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "check" -d 'Answer questions about bindings'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "resolve" -d 'Add the binding verdicts to specs'
complete -c mcp-bind -n "__fish_mcp_bind_using_subcommand help; and not __fish_seen_subcommand_from set list remove grant revoke login logout refresh check resolve help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
