# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_mcp_hash_global_optspecs
    string join \n h/help V/version
end

function __fish_mcp_hash_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_mcp_hash_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_mcp_hash_using_subcommand
    set -l cmd (__fish_mcp_hash_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c mcp-hash -n "__fish_mcp_hash_needs_command" -s h -l help -d 'Print help'
complete -c mcp-hash -n "__fish_mcp_hash_needs_command" -s V -l version -d 'Print version'
complete -c mcp-hash -n "__fish_mcp_hash_needs_command" -a "read" -d 'Print a server\'s live manifest, read through its own sandbox or transport'
complete -c mcp-hash -n "__fish_mcp_hash_needs_command" -a "diff" -d 'Show what differs between two manifests; exit 1 if anything does'
complete -c mcp-hash -n "__fish_mcp_hash_needs_command" -a "check" -d 'The CI gate: exit 0 if servers are as approved, 1 if not, 2 if it could not tell'
complete -c mcp-hash -n "__fish_mcp_hash_needs_command" -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand read" -l spec -d 'A file that holds the server\'s spec, as `mcp-trust show NAME` prints it' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand read" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand read" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand read" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand read" -s h -l help -d 'Print help'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand diff" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand diff" -s h -l help -d 'Print help'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l manifest -d 'Compare this manifest, or standard input for -, instead of starting the server' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l policy -d 'Also hold the servers to this policy, beside the machine\'s and $MCP_CONFINE_POLICY' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''
markdown\t''
sarif\t''"
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l offline -d 'Compare only code and grants: start nothing and read no credential'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l yes -d 'Give the servers, for this run, all that the lock asks of this machine'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand check" -s h -l help -d 'Print help'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand help; and not __fish_seen_subcommand_from read diff check help" -f -a "read" -d 'Print a server\'s live manifest, read through its own sandbox or transport'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand help; and not __fish_seen_subcommand_from read diff check help" -f -a "diff" -d 'Show what differs between two manifests; exit 1 if anything does'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand help; and not __fish_seen_subcommand_from read diff check help" -f -a "check" -d 'The CI gate: exit 0 if servers are as approved, 1 if not, 2 if it could not tell'
complete -c mcp-hash -n "__fish_mcp_hash_using_subcommand help; and not __fish_seen_subcommand_from read diff check help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
