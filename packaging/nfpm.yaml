# dist.sh sets the variables.
name: keelson
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: admin
priority: optional
maintainer: The Keelson project
license: Apache-2.0
description: |-
  Keeps a Kubernetes cluster equal to one file in git
  Keelson installs upstream Kubernetes and etcd on your own machines, over SSH.
  A host that is committed joins, and one that is deleted is drained and removed.
umask: 0o022
recommends: [ca-certificates]

contents:
  - {src: "${OUT}/keelson-linux-${ARCH}", dst: /usr/bin/keelson, expand: true}
  - {src: examples/systemd/keelson.service, dst: /usr/lib/systemd/system/keelson.service, file_info: {mode: 0o644}}
  - {src: examples/systemd/keelson-loop.env, dst: /etc/keelson-loop.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: "${OUT}/man/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${OUT}/completions/keelson.bash", dst: /usr/share/bash-completion/completions/keelson, expand: true}
  - {src: "${OUT}/completions/keelson.fish", dst: /usr/share/fish/vendor_completions.d/keelson.fish, expand: true}
  - {src: "${OUT}/completions/_keelson", dst: /usr/share/zsh/vendor-completions/_keelson, expand: true, packager: deb}
  - {src: "${OUT}/completions/_keelson", dst: /usr/share/zsh/site-functions/_keelson, expand: true, packager: rpm}
  - {dst: /usr/share/doc/keelson, type: dir}
  - {src: "docs/*.md", dst: /usr/share/doc/keelson/, file_info: {mode: 0o644}}
  - {src: CHANGELOG.md, dst: /usr/share/doc/keelson/CHANGELOG.md, file_info: {mode: 0o644}}
  - {src: LICENSE, dst: /usr/share/doc/keelson/copyright, file_info: {mode: 0o644}, packager: deb}
  - {src: LICENSE, dst: /usr/share/doc/keelson/LICENSE, file_info: {mode: 0o644}, type: license, packager: rpm}

scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh

overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [/bin/sh, /usr/sbin/useradd]}

rpm:
  # Otherwise it is the name of the builder's machine.
  buildhost: localhost
