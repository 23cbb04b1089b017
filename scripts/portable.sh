# shellcheck shell=bash
# Sourced at the top of the checkout: has Cargo compile C with the headers of glibc 2.28. Newer
# headers rename calls such as strtol to symbols that it lacks.
SYSROOT=$(tests/labs/sysroot.sh 2.28)
export CC_SHELL_ESCAPED_FLAGS=1 CFLAGS="-isysroot '$SYSROOT' ${CFLAGS:-}"
