#!/usr/bin/env bash
# A checkpoint, a rollback and its undo, on a temporary copy of Go's source and with a
# temporary store. "make demo" runs it.
set -euo pipefail
source=$(go env GOROOT)/src
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$source/." "$scratch/src"
chmod -R u+w "$scratch/src"
cd "$scratch/src"
export CKPT_STORE=$scratch/store

set -x
id=$(ckpt create -m "before the agent")
rm -rf net; echo oops >go.mod; touch junk
ckpt rollback "$id" >/dev/null
diff -r "$source" .
ckpt undo >/dev/null
cat go.mod
ckpt list
