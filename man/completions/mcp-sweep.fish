complete -c mcp-sweep -l logs-older-than -d 'Also remove the logs of ended sessions that were last written longer ago than this, such as 30d' -r
complete -c mcp-sweep -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-sweep -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-sweep -l format -d 'How to print the report [default: text on a terminal, json when piped]' -r -f -a "text\t''
json\t''"
complete -c mcp-sweep -l dry-run -d 'Print what would be removed, and remove nothing'
complete -c mcp-sweep -l packages -d 'Also remove installed packages that no server uses'
complete -c mcp-sweep -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-sweep -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-sweep -s V -l version -d 'Print version'
