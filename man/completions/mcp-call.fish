complete -c mcp-call -l role -d 'The caller\'s role, which a server\'s or a tool\'s `min_role` is compared with' -r -f -a "guest\t''
user\t''
admin\t''"
complete -c mcp-call -l actor -d 'Who the session is for, as the log and confirms name them' -r
complete -c mcp-call -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-call -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-call -l quiet -d 'Show the end of a server\'s stderr only if the server fails'
complete -c mcp-call -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-call -s h -l help -d 'Print help'
complete -c mcp-call -s V -l version -d 'Print version'
