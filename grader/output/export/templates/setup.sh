#!/usr/bin/env bash
set -euo pipefail
source=$(cd "$(dirname "$0")" && pwd)
if ! python3 -m pip --version > /dev/null; then
  apt-get update && apt-get install -y python3-pip
fi
python3 "$source/bootstrap.py" "$(dirname "$source")"
