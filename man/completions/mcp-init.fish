complete -c mcp-init -l control-fd -d 'The inherited socket that leads to mcp-run' -r
complete -c mcp-init -l control -d 'The socket on which mcp-run waits for one connection' -r -F
complete -c mcp-init -l seatbelt -d 'Start the server under this sandbox-exec, with its options, and watch it from outside' -r
complete -c mcp-init -l confined -d 'Check from inside that the Seatbelt profile holds, and then become the server'
complete -c mcp-init -l stdio -d 'Reach mcp-run through standard input and output, from a virtual machine'
complete -c mcp-init -l probe -d 'Make the attempts that mcp-prove lists on standard input, and print how each went'
complete -c mcp-init -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-init -s V -l version -d 'Print version'
