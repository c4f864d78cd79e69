# Builds the artifacts of a tag such as v0.1.0, and attaches them to a draft release.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')"
      - name: Build the artifacts
        run: scripts/package
      # This comes before the tests, which run other people's programs that could change the files.
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
          if-no-files-found: error
      - name: Install the Debian package, and start a sandbox under AppArmor's restriction
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap ./target/dist/*_amd64.deb
          mcp-trust doctor | jq -e '.[] | select(.check == "bwrap") | .status == "ok"'
      - name: Make a confined call from each kind of artifact, and from the crate and git
        run: |
          pipx install uv
          scripts/test-installs --artifacts target/dist tarball wheel deb crate git

  # Only this job can write to the repository, and it runs none of the code that was built.
  draft:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
