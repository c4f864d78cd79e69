complete -c mcp-prove -l spec -d 'A file that holds the server\'s spec, as `mcp-trust show NAME` prints it' -r -F
complete -c mcp-prove -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-prove -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-prove -l path -d 'A file or folder that the server must not be able to open; may be repeated' -r -F
complete -c mcp-prove -l format -d 'How to print the evidence [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''
markdown\t'For pasting into a security review'"
complete -c mcp-prove -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-prove -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-prove -s V -l version -d 'Print version'
