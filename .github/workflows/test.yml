name: Test
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # The tests make namespaces of their own for their mock networks, and their controls must
      # succeed outside any sandbox. The release workflow tests with the restriction on.
      - name: Allow user namespaces on this throwaway runner
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As root, the script runs the suite both as root and as an ordinary user.
      - name: Run the linters and every test
        run: sudo env CI=true PATH="$PATH" RUSTUP_HOME="$HOME/.rustup" scripts/test
