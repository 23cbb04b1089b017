#!/usr/bin/env bash
# Other versions of glibc, which stand in for the images of pods.
exec "$(dirname "$0")/../module/prepare.sh"
