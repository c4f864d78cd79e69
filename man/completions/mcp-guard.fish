complete -c mcp-guard -l spec -d 'A file that holds the server\'s spec, as `mcp-trust show NAME` prints it' -r -F
complete -c mcp-guard -l config -d 'The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]' -r -F
complete -c mcp-guard -l workspace -d 'The folder that mounts are relative to [default: the current folder]' -r -F
complete -c mcp-guard -l role -d 'The caller\'s role, which a server\'s or a tool\'s `min_role` is compared with' -r -f -a "guest\t''
user\t''
admin\t''"
complete -c mcp-guard -l actor -d 'Who the session is for, as the log and confirms name them' -r
complete -c mcp-guard -l session -d 'The session\'s id in the log [default: a random one]' -r
complete -c mcp-guard -l project -d 'Use the nearest mcp.toml in or above the workspace, and its folder as the workspace'
complete -c mcp-guard -l quiet -d 'Show the end of a server\'s stderr only if the server fails'
complete -c mcp-guard -l follow -d 'With --spec, read the server\'s entry again when the config or the lock changes, as is done for a name'
complete -c mcp-guard -l for-driver -d 'Sign a fatal error as mcp-session, which is the command that the person ran'
complete -c mcp-guard -s h -l help -d 'Print help'
complete -c mcp-guard -s V -l version -d 'Print version'
