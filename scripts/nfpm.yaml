# The deb and the rpm. scripts/dist runs nfpm in an installed tree, with these variables set.
name: gotuner
version: ${VERSION}
arch: ${ARCH}
description: ${SUMMARY}
maintainer: gotuner
section: science
overrides:
  deb:
    depends: [libc6 (>= 2.28)]
  rpm:
    depends: [glibc >= 2.28]
contents:
  - {src: bin/gotuner, dst: /usr/bin/gotuner}
  - {src: lib/libgotuner.so, dst: /usr/lib/libgotuner.so}
  - {src: libgotuner.so, dst: /usr/lib/libnccl-tuner-gotuner.so, type: symlink}
  - {src: ../libgotuner.so, dst: /usr/lib/gotuner/libgotuner.so, type: symlink}
  - {src: include/gotuner.h, dst: /usr/include/gotuner.h}
  - {src: share/gotuner, dst: /usr/share/gotuner, type: tree}
  - {src: share/doc/gotuner, dst: /usr/share/doc/gotuner, type: tree}
