# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_mcp_audit_global_optspecs
    string join \n f/follow server= event= session= since= denied format= config= workspace= project h/help V/version
end

function __fish_mcp_audit_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_mcp_audit_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_mcp_audit_using_subcommand
    set -l cmd (__fish_mcp_audit_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l server -d 'Only this server; can be repeated' -r
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l event -d 'Only this kind of event; can be repeated' -r -f -a "session.start\t''
server.start\t''
server.withheld\t''
server.stop\t''
server.stderr\t''
egress.check\t''
mcp.egress\t''
mcp.call\t''
mcp.result\t''
confirm\t''
elicitation\t''
notice\t''
session.end\t''"
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l session -d 'Only this session' -r
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l since -d 'Only what is newer than an age (90m, 7d) or a UTC time (2026-12-01, 2026-12-01T08:00)' -r
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''
markdown\t'For `report`, whose text is Markdown'"
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -s f -l follow -d 'Go on showing events and the servers\' stderr as they come, from a minute ago or --since'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l denied -d 'Only refused calls, connections, bindings and confirms, and withheld servers'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -s V -l version -d 'Print version'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -f -a "summary" -d 'Count each server\'s calls, refusals, and hosts reached and refused'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -f -a "report" -d 'Print one document for a security review: each server\'s source, grants, proof and activity'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -f -a "verify" -d 'Check each log\'s chain of hashes; exit 1 if a line was changed or removed'
complete -c mcp-audit -n "__fish_mcp_audit_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -l server -d 'Only this server; can be repeated' -r
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -l since -d 'Only what is newer than an age (90m, 7d) or a UTC time (2026-12-01, 2026-12-01T08:00)' -r
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''
markdown\t'For `report`, whose text is Markdown'"
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand summary" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -l server -d 'Only this server; can be repeated' -r
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -l since -d 'Only what is newer than an age (90m, 7d) or a UTC time (2026-12-01, 2026-12-01T08:00)' -r
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''
markdown\t'For `report`, whose text is Markdown'"
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand report" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -l server -d 'Only this server; can be repeated' -r
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -l since -d 'Only what is newer than an age (90m, 7d) or a UTC time (2026-12-01, 2026-12-01T08:00)' -r
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''
markdown\t'For `report`, whose text is Markdown'"
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand verify" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand help; and not __fish_seen_subcommand_from summary report verify help" -f -a "summary" -d 'Count each server\'s calls, refusals, and hosts reached and refused'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand help; and not __fish_seen_subcommand_from summary report verify help" -f -a "report" -d 'Print one document for a security review: each server\'s source, grants, proof and activity'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand help; and not __fish_seen_subcommand_from summary report verify help" -f -a "verify" -d 'Check each log\'s chain of hashes; exit 1 if a line was changed or removed'
complete -c mcp-audit -n "__fish_mcp_audit_using_subcommand help; and not __fish_seen_subcommand_from summary report verify help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
