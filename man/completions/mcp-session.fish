complete -c mcp-session -l role -d 'The caller\'s role, which a server\'s or a tool\'s `min_role` is compared with' -r -f -a "guest\t''
user\t''
admin\t''"
complete -c mcp-session -l actor -d 'Who the session is for, as the log and confirms name them' -r
complete -c mcp-session -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-session -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-session -l explain -d 'Print the shell script that does the same for each server, and start nothing'
complete -c mcp-session -l quiet -d 'Show the end of a server\'s stderr only if the server fails'
complete -c mcp-session -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-session -s h -l help -d 'Print help'
complete -c mcp-session -s V -l version -d 'Print version'
