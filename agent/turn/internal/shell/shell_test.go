package shell

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
)

type realDisk struct{}

func (realDisk) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (realDisk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (realDisk) Resolve(path string) string {
	resolved, _ := vfs.Canonical(afero.NewOsFs(), path)
	return resolved
}

func (realDisk) Worktrees(folder string) []string { return []string{filepath.Join(folder, "trees/wt")} }

func newProject(t *testing.T) testkit.Dir {
	dir := testkit.TempDir(t)
	for _, path := range []string{"a", "b", "x.log", "y.log", "src/main.go", "src/deep/z", "tpl/a", "tpl/src/new"} {
		dir.Write(path, "2\n1\n")
	}
	return dir
}

func read(dir testkit.Dir, command string) Effects {
	variables := map[string]string{"HOME": dir.At("home"), "SET": "src"}
	return Read(command, dir.Path, func(name string) string { return variables[name] }, realDisk{})
}

// spell has "w:" before what is written, "t:" before a tree, "r:" before what is removed and "p:" before a package manager's. "*" is anything, and "&" the background.
func spell(dir testkit.Dir, e Effects) string {
	var words []string
	for i, paths := range [][]string{e.Writes, e.Trees, e.Removes, e.Packages} {
		for _, path := range paths {
			words = append(words, "wtrp"[i:i+1]+":"+strings.TrimPrefix(path, dir.Path+"/"))
		}
	}
	for i, is := range []bool{e.Anything, e.Background} {
		if is {
			words = append(words, "*&"[i:i+1])
		}
	}
	return strings.Join(words, " ")
}

// known are commands whose every effect is known. The real programs are held to them.
var known = map[string]string{
	"sleep 0; grep -c x b | sort > a":                  "w:a",
	"rm b; echo half > a":                              "w:a r:b",
	"cat a b 2>&1 >/dev/null </dev/null":               "",
	"echo 'rm -rf src' >> a":                           "w:a",
	"cat > c <<EOF\n$(rm a)\nEOF":                      "w:c r:a",
	"cd src && rm -rf -- deep":                         "r:src/deep",
	"(cd src; touch n); touch m":                       "w:m w:src/n",
	"cd src | cat; touch m":                            "w:m",
	"mkdir -p n/m && cd n/m && touch f":                "w:n w:n/m w:n/m/f",
	"mkdir -p src":                                     "",
	`d=src; rm "$d/main.go" ${d}/deep/z`:               "r:src/deep/z r:src/main.go",
	"export d=src; LC_ALL=C rm $d/main.go":             "r:src/main.go",
	"rm *.log {a,b}":                                   "r:a r:b r:x.log r:y.log",
	"mkdir ~; touch ~/n":                               "w:home w:home/n",
	"for f in *.log; do mv $f $f.old; done":            "t:x.log.old t:y.log.old r:x.log r:y.log",
	"if [[ -e a ]]; then rm a; else rm b; fi":          "r:a r:b",
	"test -e c || { touch c; }":                        "w:c",
	"while read -r line; do echo $line >> c; done < a": "w:c",
	"for f in $(ls); do wc $f; done":                   "",
	"time diff <(sort a) <(tee c < b)":                 "w:c",
	"cp a b src":                                       "t:src/a t:src/b",
	"cp -r tpl new":                                    "t:new",
	"cp -a tpl/. .":                                    "t:a t:src/new",
	"mv src lib && cd lib && rm main.go":               "t:lib r:lib/main.go r:src",
	"rm -f src a; rmdir tpl/src; echo $SET $UNSET":     "w:tpl/src r:a",
	"dd if=a of=b; shred -u x.log; chown 0 a":          "w:a w:b w:x.log r:x.log",
	"ln -s a l": "w:l *",
	"chmod +x a; truncate -s0 b; unlink x.log":               "w:a w:b r:x.log",
	"sort -nro c a; uniq -c a d; sort --output=e a":          "w:c w:d w:e",
	"sed -n '1,2p;$d' a":                                     "",
	`sed -i.bak -E 's/1\/;w x/2/g; /2/d' a`:                  "w:a w:a.bak",
	"sed -i -e 's|1|2|' -e 1d a b":                           "w:a w:b",
	"find . -name '*.go' -type f -exec grep -l x {} +":       "",
	"ls | xargs -n1 wc -l":                                   "",
	`sh -c 'cd src && rm main.go'; bash -ec "touch n"`:       "w:n r:src/main.go",
	"env CI=1 timeout 5 nice -n 1 /bin/rm a; command rm b":   "r:a r:b",
	"date -u; rg -n --glob '*.go' x . ; rg --files":          "",
	"git status -sb; git --no-pager log -3 --format=%h; git": "",
	"git -C src add .":                                       "t:.git",
	"rm -r src; cp -r tpl src":                               "t:src r:src",
	"mv src old; mv tpl src":                                 "t:old t:src r:src r:tpl",
	"mkdir n; rmdir n; cp -r src n":                          "w:n t:n",
	"[ -d none ] && mkdir n; mv src n":                       "w:n t:n t:n/src r:src",
	"rm -r src; mkdir src; cd src; touch n":                  "w:src w:src/n r:src",
	"mv -t src a b; cp -rT tpl/src src":                      "t:src/a t:src/b t:src/new r:a r:b",
	"sed -Ei 's/1/2/' a; sed --in-place=.o 1d b":             "w:a w:b w:b.o",
	"cd src; cd ../tpl; cd - >/dev/null; rm main.go":         "r:src/main.go",
	`l=(a *.log); l+=(b); rm "${l[@]}"`:                      "r:a r:b r:x.log r:y.log",
	"n=0; for f in a b; do rm $f; ((n++)); done":             "r:a r:b",
	`set -- b; rm "$@"; touch n$#`:                           "w:n1 r:b",
	`sh -c 'for f; do rm $f; done' sh a b`:                   "r:a r:b",
	"cd src; read -p x -d '' f </dev/null; rm main.go":       "r:src/main.go",
	"mkdir -p n && cp a n/; rmdir src; cp b src":             "w:n w:src t:n/a t:src/b",
	"rm -r src && cp -r tpl src && cd src && touch n":        "w:src/n t:src r:src",
	"git mv a c": "t:.git t:c r:a",
}

func TestKnownCommandsChangeNothingButWhatTheyAreReadToChange(t *testing.T) {
	for command, want := range known {
		dir := newProject(t)
		dir.Git("init", "-q")
		dir.Git("add", ".")
		effects := read(dir, command)
		assert.Equal(t, want, spell(dir, effects), command)
		if testkit.OnMac && strings.HasPrefix(command, "sed -i ") { // Its sed takes the word after -i for a suffix.
			continue
		}
		for _, path := range changedBy(t, dir, command) {
			below := func(named string) bool { return path == named || strings.HasPrefix(path, named+"/") }
			isNamed := slices.Contains(effects.Writes, path) || slices.ContainsFunc(slices.Concat(effects.Trees, effects.Removes), below)
			assert.True(t, isNamed || path == dir.At(".git/index"), "%s changes %s", command, path)
		}
	}
}

// changedBy runs a command, and returns the paths that it has changed.
func changedBy(t *testing.T, dir testkit.Dir, command string) (paths []string) {
	before := dir.Tree()
	cmd := exec.CommandContext(t.Context(), "bash", "-c", command)
	cmd.Dir = dir.Path
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir.At("home")}
	_ = cmd.Run() // what a failure leaves counts too
	after := dir.Tree()
	for _, tree := range []testkit.Tree{before, after} {
		for path := range tree {
			if before[path] != after[path] {
				paths = append(paths, filepath.Join(dir.Path, path))
			}
		}
	}
	return paths
}

func TestProgramsThatOnlyReadWriteNothingWithAnyLetterAsAFlag(t *testing.T) {
	dir := newProject(t)
	for _, name := range onlyRead {
		script := `for f in a b c d e g h i j k l m n o p q r s t u v w x y z O W; do (` + name + ` -$f a b; ` + name + ` -$f new a); done`
		assert.Empty(t, changedBy(t, dir, script), name)
	}
}

func TestWhatIsNotKnownMayWriteAnything(t *testing.T) {
	dir := newProject(t)
	for command, want := range map[string]string{
		"make":                                  "*",
		"./rm a":                                "*",
		"rm --no-such-flag a":                   "r:a *",
		"rm -rfZ a":                             "r:a *",
		"perl -pi.bak -e s/1/2/ a; perl -e 1 b": "w:a *",
		"curl -fsSLo a u; wget -qO- u; wget -O b u": "w:a w:b *",
		"gzip -9 a; gunzip b.gz; xz -c x.log":       "w:a w:a.gz w:b w:b.gz *",
		"install -m644 a b; install -d n":           "w:n t:b *",
		"rm $UNSET a":                               "r:a *",
		"d=$(mktemp -d); rm -rf $d":                 "*",
		"rm 'a":                                     "*",
		"cd $(ls); rm a *.log ~/abs":                "r:home/abs *",
		"cd nowhere && rm a":                        "*",
		"cd - && rm a":                              "*",
		"true || cd src; rm a":                      "*",
		"f=a; if true; then f=b; fi; rm $f":         "*",
		"f=a; f+=b; rm $f":                          "*",
		"f=a; read f; rm $f":                        "*",
		"f=a; while true; do rm $f; f=b; done":      "r:a *",
		"for ((i=0;i<1;i++)); do :; done":           "*",
		"ls() { rm a; ls; }; ls":                    "r:a *",
		`eval "$(tool)"; rm a`:                      "r:a *",
		"source env.sh; rm a":                       "r:a *",
		"PATH=. ; ls":                               "*",
		"export LD_PRELOAD=x; ls":                   "*",
		"GIT_EXTERNAL_DIFF=x git diff":              "*",
		"env GIT_PAGER=x git log":                   "*",
		"git diff --output=c":                       "*",
		"git grep -Ovim x":                          "*",
		"rm -r $SET/deep":                           "r:src/deep *",
		"rm $RANDOM $1 $$":                          "*",
		"git show $rev":                             "*",
		"git commit -m x":                           "t:.git *",
		"git rm -r src":                             "t:.git r:src *",
		"git restore a; git checkout HEAD -- b":     "w:a w:b t:.git *",
		"rg --pre=x y":                              "*",
		"sed 'w c' a":                               "*",
		"sed 's/1/2/w c' a":                         "*",
		"sed -f script a":                           "*",
		"sed -i '' '1a x' a":                        "w:a *",
		"find . -delete":                            "*",
		`find . -exec rm {} \;`:                     "*",
		"find . -exec ls":                           "*",
		"ls | xargs rm":                             "*",
		"sh script.sh":                              "*",
		"cp a":                                      "*",
		"cp -r nowhere/. src":                       "*",
		"mkdir $d":                                  "*",
		"sudo -u me rm a; nohup npm start > c &":    "w:c r:a * &",
		"npx prettier --config b --write a src":     "w:a *",
		"gofmt -l a; black --check b":               "*",
		"touch z.log; rm *.log":                     "w:z.log r:x.log r:y.log *",
		"npm test":                                  "*",
		"cargo build":                               "p:Cargo.lock *",
		"cd src; go get example.com/x":              "p:src/go.mod p:src/go.sum *",
		"uv sync":                                   "p:.venv p:pdm.lock p:poetry.lock p:uv.lock *",
		"ckpt run -- make":                          "*",
		"/opt/ckpt --store /s revert --outside":     "",
		"echo {1..99999999} > a; rm {1..99999999}":  "w:a *",
		strings.Repeat("(", 6000) + "ls":            "*",
		strings.Repeat("ls; ", 6000):                "*",
		strings.Repeat("while :; do ", 40) + strings.Repeat(":; done; ", 40): "*",
	} {
		assert.Equal(t, want, spell(dir, read(dir, command)), "%.80s", command)
	}
	require.Contains(t, read(dir, "npm i -D left-pad").Packages, dir.At("package.json"))
	require.Empty(t, read(dir, "npm install -g typescript").Packages)
	require.NotContains(t, read(dir, "npm install").Packages, dir.At("package.json"))
}

func TestWhatACommandDestroysOrMayReach(t *testing.T) {
	dir := newProject(t)
	dir.Git("init", "-q")
	dir.Mkdir("home")
	dir.Symlink("src", "link")
	for i := range crowded + 1 {
		dir.Write(fmt.Sprint("many/", i), "")
	}
	for command, want := range map[string]string{
		"rm -rf link; rm -f tpl; mv a c; echo >> b; tee -a b; touch b":  "x:link",
		"rm -rf link/; echo > link/main.go":                             "x:src x:src/main.go",
		`cd; rm -rf "$PWD" "${SET:?}" "${UNSET:?}"`:                     "x:home x:home/src",
		"cp -n a b; mv -f a x.log; sed -i.bak 1d y.log; truncate -s0 b": "x:b x:x.log x:y.log.bak",
		"rm many/*": "x:many",
		"find src -name '*.o' -delete; find tpl -type f -exec rm {} +":     "x:tpl in:src in:tpl",
		"find -exec grep x {} +; chmod -R u+w src":                         "in:src",
		"rsync -a --delete tpl/ link; rsync -a src tpl; rsync a host:b":    "x:src in:link in:tpl/src",
		"git -C src commit -m x; git stash list; git clone x; git fetch":   "git:.",
		"git pull; git clean -nfd":                                         "git:. checkout:.",
		"cd src && git reset --hard":                                       "git:. checkout:. discard:.",
		"git -C src clean -fdx":                                            "in:src git:. checkout:. clean:src",
		"git worktree remove --force tpl":                                  "x:tpl git:.",
		"git worktree remove wt":                                           "x:trees/wt git:.",
		"cd /; git --git-dir $HOME/../.git --work-tree $HOME/.. clean -fd": "git:. checkout:. clean:.",

		"export D=src; rm -r $D/deep; sh -c 'rm $D/main.go'":                 "x:src/deep x:src/main.go",
		"D=src sh -c 'rm -r $D/deep'; env E=tpl sh -c 'rm $E/a'; rm ./$D/a":  "x:a x:src/deep x:tpl/a",
		`export HOME=$(mktemp -d); rm -r "$HOME"; F=src; sh -c 'rm -r ./$F'`: "",
		`[ -n "$X" ] && rm -r "./$X"; if [[ -d $Y ]]; then rm -r ./$Y; fi`:   "",
		"set -euo pipefail; rm -r ./$X; cd nowhere; rm a":                    "",
		`bash -euo pipefail -c 'rm a ./$X'; zsh -c "rm b"`:                   "x:a x:b",
		"bash <<EOF\nrm a\nEOF": "x:a",
		`eval "rm a"; f() { rm b; }; g() { rm x.log; }; f; case x in x) rm y.log;; esac`:     "x:a x:b x:y.log",
		`pushd src; rm main.go; popd; rm a; cd tpl; rm -r "$(pwd)"`:                          "x:a x:src/main.go x:tpl",
		". ./env.sh && rm a; rm $X/b":                                                        "x:a",
		"cd nowhere && rm b; rm a":                                                           "x:a",
		"cd nowhere || exit; rm a":                                                           "",
		"make; cd made; rm a":                                                                "x:a in:a",
		"make; cd made && rm a; set -e; cd made; rm b":                                       "",
		"rm -rfx src --interactive=never; rm --help a":                                       "x:src",
		"mv src old; rm -r old/deep; mv a tpl; rm -r tpl":                                    "x:a x:old/deep x:src/deep x:tpl x:tpl/a",
		"if cd gone; then rm a; fi":                                                          "",
		"cd gone && { ls; rm a; }":                                                           "",
		`: "${D:=src}" "${E:?}"; printf -v F src; rm -r ./$D ./$E ./$F`:                      "x:src",
		"export $(cat a); rm -r ./$D":                                                        "",
		"for ((;;)); do D=a; done; rm -r ./$D":                                               "x:a in:a",
		"export HOME=/elsewhere; source a; rm -r ~":                                          "x:/elsewhere in:/elsewhere",
		`f() { rm "$1"; }; f a`:                                                              "x:a",
		`find src -exec rm -f {}.bak \;`:                                                     "in:src",
		`export x='find . -exec sh -c "$x" \;'; sh -c "$x"`:                                  "in:.",
		"ln -sf a b; truncate -s +1G a":                                                      "x:b",
		"rsync -avn --delete tpl/ src; rsync -a --delete tpl/ src --exclude /deep/":          "x:src/main.go in:src",
		"find src -type f | xargs rm; find tpl | grep x | xargs rm; find . | xargs -I% wc %": "x:src in:src",
	} {
		e := read(dir, command)
		var got []string
		for i, paths := range [][]string{e.Destroys, e.Reaches, e.Repositories, e.Checkouts, e.Discards, e.Cleans} {
			for _, path := range paths {
				rel, _ := vfs.Within(dir.Path, path)
				got = append(got, strings.Fields("x: in: git: checkout: discard: clean:")[i]+rel)
			}
		}
		got = slices.DeleteFunc(got, func(word string) bool { return word == "x:c" })
		assert.Equal(t, want, strings.Join(got, " "), command)
	}
}

func TestFindIsReadToRemoveWhatItReallyRemovesBesideTheStartingFolder(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	for _, search := range []string{
		"-name '*.log' -delete", "-iname 'MAIN.*' -print0 | xargs -0 rm", "-maxdepth 1 -type f -delete",
		"-mindepth 2 -maxdepth 2 -type d -exec rm -r {} +", "-name '[!a-y]' | xargs -I% rm %", "-name absent -delete",
	} {
		dir := newProject(t)
		dir.Mkdir("start")
		effects := Read("find .. "+search, dir.At("start"), func(string) string { return "" }, realDisk{})
		gone := slices.DeleteFunc(changedBy(t, dir, "cd start; find .. "+search), func(path string) bool { return vfs.Exists(afero.NewOsFs(), path) })
		gone = slices.DeleteFunc(gone, func(path string) bool { return !vfs.Exists(afero.NewOsFs(), filepath.Dir(path)) })
		assert.ElementsMatch(t, gone, effects.Destroys, search)
		assert.Empty(t, effects.Reaches, search)
	}
}

func FuzzReadNeverPanics(f *testing.F) {
	for command := range known {
		f.Add(command)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, command string) {
		e := Read(command, folder, func(string) string { return "" }, realDisk{})
		for _, path := range slices.Concat(e.Writes, e.Trees, e.Removes) {
			require.True(t, filepath.IsAbs(path))
		}
	})
}

func TestAfterWhatIsNotFollowedNoRelativePathIsTrusted(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	for _, command := range []string{"$(which cd) src; rm a", "coproc cd src; rm a", "pushd +1; rm a"} {
		assert.Equal(t, "*", spell(dir, read(dir, command)), command)
	}
}

func TestRareFormsDestroyNoMoreThanTheySay(t *testing.T) {
	t.Parallel()
	dir := newProject(t)
	dir.Write("../beside/file", "")
	for command, want := range map[string][]string{
		"rm -d tpl":                                 nil,
		"find ../beside -newish -delete":            nil,
		"git --git-dir=../other reset --hard":       nil,
		`rm "$(cd src; pwd)/main.go"`:               nil,
		"d=a; d=b true; rm $d":                      {"a"},
		"find ../beside -name beside | xargs rm -r": {slash.Dir(dir.Path) + "/beside"},
	} {
		assert.Equal(t, want, destroyedBy(dir, Read, command), command)
	}
}
