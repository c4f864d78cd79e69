complete -c mcp-http -l spec -d 'A file that holds the server\'s spec, as `mcp-trust show NAME` prints it' -r -F
complete -c mcp-http -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-http -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-http -l url -d 'A server that is not in the config. It gets no credential' -r
complete -c mcp-http -l events-fd -d 'Write events, as JSON lines, to this open descriptor' -r
complete -c mcp-http -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-http -l private-network -d 'Let the name in --url lead to a private address'
complete -c mcp-http -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-http -s V -l version -d 'Print version'
