package shell

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
)

func TestWhatDependsOnATestIsNotNamedButIsSavedOnEachCourse(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for command, want := range map[string][]string{
		`f=a; grep -q x b && f=b; echo > "$f"`:                                 {"a", "b"},
		`f=a; [ -n "$NONE" ] && f=$NONE; rm "$f"`:                              {"a"},
		`f=a; make || f=b; rm $f`:                                              {"a", "b"},
		`make; [ -f none ] && cd tpl; rm a`:                                    {"a", "tpl/a"},
		`f=a; if make; then f=b; else f=x.log; fi; rm $f`:                      {"b", "x.log"},
		`if false; then d=src; elif true; then d=tpl; fi; rm -r $d/src`:        {"src/src", "tpl/src"},
		`f=a; case $1 in x) f=b;; y) exit;; *) f=x.log;; esac; rm $f`:          {"b", "x.log"},
		`f=a; until true; do f=b; done; rm $f`:                                 {"a", "b"},
		`d=src; f=a; true && d=tpl; true || f=b; rm -f $d/$f`:                  {"src/a", "src/b", "tpl/a", "tpl/b"},
		`f=${NONE:-a}; grep -q x b && f=b; rm $f`:                              {"a", "b"},
		`f=a; grep -q x b && f=; rm ${f:-b} ./$f`:                              {"a", "b"},
		`for f in a b; do grep -q x $f && break; done; rm $f`:                  {"a", "b"},
		`for f in a b; do grep -q x $f || continue; g=$f; done; rm $g`:         {"a", "b"},
		`pick() { f=a; which x && return; f=b; }; pick; rm $f`:                 {"a", "b"},
		`which git && d=src; rm -r "$d/$NONE"`:                                 {"src"},
		`d=; ok=0; if make; then d=src; ok=1; fi; [ $ok = 1 ] && rm -r "$d"/*`: {"src/deep", "src/main.go"},
	} {
		assert.Equal(t, "*", spell(dir, read(dir, command)), command)
		assert.Equal(t, want, destroyedBy(dir, Read, command), command)
	}
}

func TestTheLikelySideOfAForkIsNamedAndTheCommandMayWriteMore(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for _, command := range []string{
		`f=tpl/a; [ -f none ] && f=b; rm $f`, `f=b; test -d tpl && f=tpl/a; rm $f`, `[[ -e tpl ]] && cd tpl; rm a`,
		`if ! [ -f tpl ]; then cd tpl; fi; rm a`, `make && cd src; cd ..; rm tpl/a`,
		`make && f=${NONE:-tpl/a}; rm $f`, "ls | head && cd tpl; rm a",
		`l=; for f in a tpl/a b; do if [[ $f == t*/? ]]; then l="$l $f"; fi; done; rm $l`,
		`l=; for f in a tpl/a b; do case $f in a|"b") ;; *) l="$l $f";; esac; done; rm $l`,
		`for d in none tpl src; do [ -d $d ] && break; done; rm $d/a`,
		`need() { which $1 && return 0; exit 1; }; need git; cd tpl; rm a`, "cd nowhere || cd tpl; rm a",
		`d=; ok=0; [ -d none ] && { d=src; ok=1; }; [ $ok = 1 ] && rm -r "$d"/*; [ $ok != 1 ] && cd tpl; rm a`,
	} {
		assert.Equal(t, "r:tpl/a *", spell(dir, read(dir, command)), command)
		assert.Equal(t, []string{"tpl/a"}, destroyedBy(dir, Read, command), command)
	}
}

func TestWhatFollowsATestInItsOwnBranchIsKnown(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	dir.Mkdir("tpl/tpl")
	for _, command := range []string{
		"[ -d tpl ] && cd tpl && rm a", "if [ -d tpl ] && cd tpl; then rm a; fi", "[ -d tpl ] && cd tpl || exit 1; rm a",
		"if [ -d tpl ]; then f=tpl/a; else exit; fi; rm $f", "cd -P tpl/src && rm ../a",
		"if ! cd nowhere; then rm tpl/a; fi", "mkdir -p tpl && cd tpl\nrm a", "cd src && export CI=1 && cd ../tpl; rm a",
		"mkdir -p tpl && cd tpl && rm a; ls", "until cd tpl; do exit 1; done; rm a",
	} {
		assert.Equal(t, "r:tpl/a", spell(dir, read(dir, command)), command)
	}
}

func TestACommandIsNotTakenForOneThatOnlyReadsBecauseOfTheDisk(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for _, command := range []string{
		`f=; [ -f none ] && f=a; rm -f $f`, `f=; cd none && f=a; rm -f $f`, `p=echo; [ -e none ] && p=rm; $p a`, `f=/dev/null; [ -d none ] && f=a; echo > $f`,
		`l=(); [ -d none ] && l+=(a); for f in "${l[@]}"; do rm $f; done`, `l=; [ -d none ] && l=a; for f in $l; do rm $f; done`,
		`f=; if [ -d none ]; then [ -f none/a ] && f=a; fi; rm -f $f`,
	} {
		assert.Equal(t, "*", spell(dir, read(dir, command)), command)
	}
}

func TestTheDiskAnswersATestUnlessTheCommandHasChangedThatPath(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	assert.Equal(t, []string{"tpl/a"}, destroyedBy(dir, Read, "mkdir new; [ -d tpl ] && cd tpl; rm a"))
	assert.Equal(t, []string{"a", "tpl/a"}, destroyedBy(dir, Read, "mkdir new; [ -d new ] && cd tpl; rm a"))
}

func TestACourseReachesNoMoreThanItChanges(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	assert.Equal(t, []string{dir.At("a")}, read(dir, `p=a; make || p=src; chmod 700 $p`).Reaches)
	dir.Write("tpl/package.json", "{}")
	assert.Equal(t, []string{dir.At("tpl/package.json")}, read(dir, `which npm && cd tpl; npm install x`).Reaches)
}

func TestAVariableThatNothingSetsIsEmptyAfterAnyTest(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	assert.Equal(t, []string{"src"}, destroyedBy(dir, Read, `git diff --quiet && exit 0; rm -r "src/$NONE"`))
}

func TestAWriteThroughANewLinkReachesItsTarget(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	dir.Symlink("src", "old")
	for command, want := range map[string][]string{
		"ln -s tpl/a l && echo >> l":            {dir.At("tpl/a")},
		"ln -s ../tpl src/l; rm src/l/src/new":  {dir.At("tpl/src/new")},
		"ln a src; echo > src/a":                {dir.At("a")},
		"ln -sfn tpl old; echo > old/a":         {dir.At("tpl/a")},
		"ln -s tpl l; rm -r l/*":                {dir.At("tpl")},
		"ln -s tpl l && cp b l/":                {dir.At("tpl/b")},
		"ln -s tpl node_modules && npm install": nil,
		"ln -s tpl l; touch l; rm l":            nil,
		"ln -s tpl/a l || ln -sf tpl/a l":       nil,
	} {
		assert.Equal(t, want, read(dir, command).Reaches, command)
	}
}

// countingDisk counts the folders that are listed.
type countingDisk struct {
	realDisk
	lists *int
}

func (d countingDisk) ReadDir(path string) ([]fs.DirEntry, error) {
	*d.lists++
	return d.realDisk.ReadDir(path)
}

func TestALargeGlobIsNotExpandedOnEveryCourse(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for i := range 1500 {
		dir.Write(fmt.Sprint("many/", i), "")
	}
	lists := func(command string) (count int) {
		Read(command, dir.Path, func(string) string { return "" }, countingDisk{lists: &count})
		return count
	}
	require.LessOrEqual(t, lists("make; for p in a b c d e; do [ -f $p ] && last=$p; done; rm many/*"), 5*lists("rm many/*"))
}

var randomCommands = flag.Int("commands", 150, "how many random commands are held to the real shell")

// randomCommand returns a statement whose parts go at most so deep.
func randomCommand(random *rand.Rand, depth int) string {
	if depth == 0 {
		simple := []string{
			"f=a", "f=b", "cd ~/tpl", "cd ~/src", "cd ~", "[ -f a ]", "[ -d none ]", "[ $f = a ]", "grep -qs 1 $f", "true", "false",
			"[[ $f != ?a* ]]", "echo >> $f", "rm -f $f", "exit", "cd -", "cd none", "cd tpl", "set -u", "f=${g:-a}", "g=b", "((n++))",
		}
		return simple[random.IntN(len(simple))]
	}
	forms := []string{
		"X", "X; X", "X && X", "X || X", "X && X || X", "! { X; } && X", "( X )", "if X; then X; fi", "if X; then X; else X; fi",
		"for f in a b; do X && break; done", "for f in b a; do X || continue; X; done", "case $f in a) X;; *) X;; esac",
	}
	parts := strings.Split(forms[random.IntN(len(forms))], "X")
	command := parts[0]
	for _, part := range parts[1:] {
		command += "{ " + randomCommand(random, random.IntN(depth)) + "; }" + part
	}
	return command
}

func TestWhatARandomCommandChangesIsNamedOrElseSaved(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range *randomCommands {
		dir := testkit.TempDir(t)
		for _, path := range []string{"home/a", "home/b", "home/tpl/a", "home/src/b"} {
			dir.Write(path, "1\n")
		}
		command := "cd; f=b; " + randomCommand(random, 2) + "; " + randomCommand(random, 1) + "; echo >> $f"
		effects := read(dir, command)
		for _, path := range changedBy(t, dir, command) {
			isNamed := slices.Contains(effects.Writes, path) || slices.Contains(effects.Removes, path)
			isSaved := effects.Anything && slices.Contains(effects.Reaches, path)
			assert.True(t, isNamed || isSaved, "%s changes %s", command, path)
		}
	}
}

func TestWhatAScriptRemovesIsForeseenThroughItsVariablesAndFolders(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	t.Parallel()
	for _, command := range []string{
		`set -euo pipefail; d="${NONE:-tpl}"; rm "$d/a"`, `: "${d:=tpl}"; rm $d/a`,
		"cd tpl; unset GIT_DIR; let n++; let 'n += 1'; rm a", "d=tpl; unset -f d; unset IFS; rm $d/a", `f() { declare -g d=tpl; }; f; rm $d/a`,
		"d=tpl; source /dev/null; rm $d/a", "d=tpl; for ((i=0;i<2;i++)); do :; done; rm $d/a", "d=tpl; declare -a l=($d/a); rm ${l[@]}",
		`run() { "$@"; }; run rm tpl/a`, `log() { :; }; f() { log hi; [ -f "$1" ] && rm "$1"; }; f tpl/a`,
		"d=tpl; f() { local d=src; }; f; rm $d/a", `trap 'rm "$f"' EXIT; f=tpl/a`, "(cd tpl; trap 'rm a' EXIT)",
		"mkdir out; cd tpl; cd none; rm a", "cd tpl; git clone -q none c; cd c; rm a", "cd tpl; mkdir src && cd src; rm a",
		`f() { while [ $# -gt 0 ]; do rm -r ./"$1"; shift; done; }; f tpl/a`, `f() { [ -n "$1" ] && rm -r ./"$1"; rm $2; }; f "" tpl/a`,
		`f() { (local d=b); d=tpl; }; d=src; f; rm $d/a`, `d=; source /dev/null; [ x = "$d" ] && rm -r "./${d:-}"; rm tpl/a`,
		`set -- b tpl/a; shift; rm "$@"`, "echo 'mv src old' | sh; mkdir src && cd src; rm ../tpl/a", "cp --no-clobber a b; cp --parents tpl/a .; rm tpl/a",
		`l=(); [ ${#l[@]} -gt 0 ] && rm -r ./"${l[0]}"; rm tpl/a`,
	} {
		dir := newProject(t)
		assert.Equal(t, []string{"tpl/a"}, destroyedBy(dir, Read, command), command)
		assert.Contains(t, changedBy(t, dir, command), dir.At("tpl/a"), command)
	}
}

func TestACdIntoAFolderThatWasMovedAwayMayFail(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"a", "tpl/a"}, destroyedBy(newProject(t), Read, "mv tpl old; cd tpl; rm a"))
}

func TestAValueThatOnlyRunningWouldTellNamesNoPath(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for _, command := range []string{
		"i=0; : $((i++)); rm f$i", "i=0; ((i += 1)); rm f$i", "i=0; ((l[0] = i = 1)); rm f$i", "l=(a); l[0]=b; rm $l", "l=([1]=a); rm $l", "l=a; l+=(b); rm $l",
		`l=($(ls) a); rm "${l[1]}"`, "l=(a); unset 'l[0]'; rm $l", "l=a; mapfile -t l < b; rm $l", `set -- a b; shift $RANDOM; rm "$1"`, `rm "$*"`, "declare -n l=f; rm $l",
		`l=(*.log); rm "${l[@]:1}"`, `l=(a b); rm "${l[@]/#/src/}"`, `l=(a b); rm "src/${l[@]}"`, `l=(a); read 'l[0]'; rm "${l[@]}"`, `l=(a); rm -r "${l[1]}"/*`,
		`l=({0..1001}); rm "${l[@]}"`, `l=({0..1001} a); rm "${l[@]}"`, "unset d; rm -r ./${d-src}", "d=a; unset $(ls); rm $d", "d=$(ls); rm ${d@Q}", `(( ${#d} )) && rm -r "./$d"; make`,
		`f() { local d=$(ls); trap 'rm -r "./$d"' EXIT; }; f`, "trap 'rm a' EXIT; trap - EXIT", "trap 'rm a' ERR", "trap 'touch a' EXIT",
	} {
		assert.Equal(t, "*", spell(dir, read(dir, command)), command)
	}
}

func TestABranchThatTheDiskRulesOutNamesNoWriteOfALongCommand(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	effects := read(dir, "[ -f a ] || cp b a; if [ -d none ]; then echo > b; git commit; fi; touch n; make")
	assert.Equal(t, "w:n *", spell(dir, effects))
	assert.Equal(t, []string{dir.At("a"), dir.At("b")}, effects.Reaches)
}

func TestAFolderThatStaysIsNotNamedWhole(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for _, command := range []string{"[ -d none ] && rm -r src; cp a src", "make; rmdir src; cp a src", "rm -d src; cp a src"} {
		assert.Equal(t, []string{dir.At("src/a")}, read(dir, command).Trees, command)
	}
}

func TestACdIsNotSureToFailAfterAWriteThroughASymlink(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	dir.Symlink(".", "alias")
	effects := read(dir, "mkdir alias/n; cd n; touch a")
	assert.Equal(t, "w:alias/n *", spell(dir, effects))
	assert.Equal(t, []string{dir.At("n")}, effects.Missing)
}
