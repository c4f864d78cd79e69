complete -c mcp-run -l spec -d 'A file that holds the server\'s spec, as `mcp-trust show NAME` prints it' -r -F
complete -c mcp-run -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-run -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-run -l exec -d 'Run this command in the server\'s place, in the same sandbox but with no credentials' -r
complete -c mcp-run -l events-fd -d 'Write events, as JSON lines, to this open descriptor' -r
complete -c mcp-run -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-run -l print -d 'Print the runtime and its argv as JSON, and start no server'
complete -c mcp-run -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-run -s V -l version -d 'Print version'
