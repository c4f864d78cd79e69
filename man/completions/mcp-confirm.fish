complete -c mcp-confirm -l dialog -d 'Act as a `confirm` program: show the one question on standard input in a desktop window'
complete -c mcp-confirm -s h -l help -d 'Print help'
complete -c mcp-confirm -s V -l version -d 'Print version'
