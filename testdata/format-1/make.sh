#!/usr/bin/env bash
# How this folder was made, with the ckpt of the first release. Do not run it again:
# the files stand for stores that users have. A later format gets a folder of its own.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)
root=/tmp/ckpt-format-1
mkdir "$root" "$root/work"
trap 'rm -rf "$root"' EXIT
export CKPT_STORE=$root/store LC_ALL=C
cd "$root/work"

# Notes what the directory holds, by the system's own tools, as that of a checkpoint.
record() {
	find . -mindepth 1 -name .git -prune -o -printf '%P\n' | sort | while read -r path; do
		if [ -L "$path" ]; then what="link $(readlink "$path")"
		elif [ -d "$path" ]; then what="folder $(stat -c %a "$path")"
		else what="file $(stat -c '%a %h' "$path") $(sha256sum <"$path" | cut -c1-64) @$(stat -c %.9Y "$path")"; fi
		echo "$1 $path $what"
	done >>"$root/contents.txt"
}
newest() { ckpt list -n 1 --json | sed -n 's/^    "id": "\(.*\)",/\1/p'; }

mkdir .git empty many src
echo 'print("hello")' >src/main.py
chmod 755 src/main.py
ln src/main.py src/same.py
ln -s src/main.py run
echo SECRET=1 >.env
chmod 600 .env
for i in $(seq 70); do echo "$i" >"many/$i"; done
for i in $(seq 9000); do printf 'line %d of a file that is large enough to be cut into chunks, and packs well\n' "$i"; done >large.txt
truncate -s 1M large.txt
record "$(ckpt create -m 'the first' --tag first --label job=nightly)"

echo more >>large.txt
rm many/7
record "$(ckpt create -m 'the second' --tag green)"
ckpt discard "$(ckpt create -m discarded)"
ckpt push "$root/remote" --all
age-keygen -o "$root/identity.txt" # it guards nothing but these made-up files
ckpt push "$root/encrypted" --all --recipient "$(age-keygen -y "$root/identity.txt")"

# The command line has no way into an agent's memory.
(cd "$out" && go run ./remember "$CKPT_STORE")

cat >"$root/plan.yaml" <<'PLAN'
name: build
steps:
  - {name: generate, run: echo generated > generated.txt}
  - {name: check, run: test -e approved}
PLAN
ckpt plan run "$root/plan.yaml" || true
record "$(ckpt create --if-changed)"

# A rollback, killed when it has put back some of the files.
for i in $(seq 10 29); do echo wrecked >"many/$i"; done
rm -r src
cp -a . "$root/before"
GOMAXPROCS=1 strace -f -o /dev/null -e trace=renameat2 -e inject=renameat2:signal=KILL:when=5 ckpt rollback green || true
(cd "$root/before" && record "$(cd "$root/work" && newest)")

mkdir "$out/store"
cp -R "$CKPT_STORE"/{format,meta.db,packs,cache} "$out/store"
cp -R "$root"/{remote,encrypted,identity.txt,contents.txt} "$out"
tar --format=posix -czf "$out/work.tar.gz" .
