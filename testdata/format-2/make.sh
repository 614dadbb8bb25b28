#!/usr/bin/env bash
# How this folder was made, with the ckpt of the second release. Do not run it again:
# the files stand for stores that users have. A later format gets a folder of its own.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)
root=/tmp/ckpt-format-2
mkdir "$root" "$root/work" "$root/home"
trap 'rm -rf "$root"' EXIT
export HOME=$root/home CKPT_STORE=$root/store LC_ALL=C GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=ckpt GIT_AUTHOR_EMAIL=ckpt@example.com GIT_COMMITTER_NAME=ckpt GIT_COMMITTER_EMAIL=ckpt@example.com
cd "$root/work"

# Notes what the directory holds, by the system's own tools, as that of a checkpoint. The secret is purged in the end.
record() {
	find . -mindepth 1 \( -name .git -o -name secret \) -prune -o -printf '%P\n' | sort | while read -r path; do
		if [ -L "$path" ]; then what="link $(readlink "$path")"
		elif [ -d "$path" ]; then what="folder $(stat -c %a "$path")"
		else what="file $(stat -c '%a %h' "$path") $(sha256sum <"$path" | cut -c1-64) @$(stat -c %.9Y "$path")"; fi
		echo "$1 $path $what"
	done >>"$root/contents.txt"
}
event() { echo "{\"hook_event_name\": \"$1\", \"session_id\": \"talk\", \"cwd\": \"$PWD\" ${2:+, $2}}" | ckpt hook claude; }
edit() {
	local call="\"tool_name\": \"Write\", \"tool_input\": {\"file_path\": \"$1\"}"
	event PreToolUse "$call"
	echo "$2" >>"$1"
	event PostToolUse "$call"
}

git init -q --template= --initial-branch=main
mkdir empty many src
echo 'print("hello")' >src/main.py
python3 -c 'import os; os.setxattr("src/main.py", "user.origin", b"typed")'
ln -s src/main.py run
for i in $(seq 70); do seq "$i" $((i + 99)) >"many/$i"; done # enough for a block
git add . && git commit -qm 'the first' && git branch idea && git gc -q
echo draft >>many/1 && git stash -q
echo TOKEN=hunter2 >secret
record "$(ckpt create -m 'the first' --tag first)"

echo original >"$root/notes"
event UserPromptSubmit '"prompt": "say more"'
edit "$PWD/src/main.py" 'print("more")'
edit "$root/notes" edited
event Stop
record "$(ckpt create -m 'the second' --tag green)"

ckpt fork green "$root/fork"
echo 'from the fork' >"$root/fork/merged.txt"
ckpt merge "$root/fork"
record "$(ckpt create -m 'the third' --tag merged)"
echo 'not yet merged' >"$root/fork/later.txt"

rm secret "$root/fork/secret"
ckpt purge secret --yes
ckpt purge secret --yes --dir "$root/fork"
ckpt push "$root/remote" first green --git
ckpt push "$root/encrypted" first green --git --identity "$out/../format-1/identity.txt"

mkdir "$out/store"
cp -R "$CKPT_STORE"/{format,meta.db,packs} "$out/store"
cp -R "$root"/{remote,encrypted,contents.txt} "$out"
tar --format=posix -C "$root" -czf "$out/work.tar.gz" work fork
