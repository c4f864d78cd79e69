complete -c mcp-egress -l listen -d 'Listen on this TCP address, such as 127.0.0.1:3128; port 0 picks a free one' -r
complete -c mcp-egress -l socket -d 'Listen on a Unix socket, which anyone who can enter its folder may use' -r -F
complete -c mcp-egress -l socket-fd -d 'Serve this listening Unix socket of `mcp-run`. The policy is followed by the guard\'s first order, or by `null`' -r
complete -c mcp-egress -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mcp-egress -s V -l version -d 'Print version'
