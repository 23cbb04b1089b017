#!/usr/bin/env bash
# Provisions the domain. tests/labs/suite.sh mounts what this prints.
set -euo pipefail

domain=$("$(dirname "$0")/../labs/domain.sh")
echo "$domain:/labs/domain"
