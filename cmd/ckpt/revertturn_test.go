package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/internal/platform/sys"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
)

func TestWhatWasNeverSavedIsNamedAsLost(t *testing.T) {
	h, c := atWork(t)
	h.dir.Write(".ckptignore", "data/\n")
	h.dir.Write("data/rows", "precious")
	c.ask("clean up")
	c.during("Bash", eventFields{"command": "./script"}, time.Second, func() { h.dir.Remove("data") })
	require.Contains(t, h.exits(3, "revert").stderr, "left data: the turn removed or moved it, and no checkpoint holds it")
}

func TestLeftOutDataThatWasOnlyMovedStays(t *testing.T) {
	h, c := atWork(t)
	h.dir.Write(".ckptignore", "/app/uploads\n")
	h.dir.Write("app/uploads/photo", "precious")
	h.dir.Write("app/main", "code")
	c.ask("rename")
	c.warnedOf("mv app web")
	h.exits(3, "revert", "--unsure")
	require.Equal(t, "precious", h.dir.Read("web/uploads/photo"))
	require.Equal(t, "code", h.dir.Read("app/main"))
}

func TestRevertBringsBackARepositoryOrAWholeProject(t *testing.T) {
	for _, doomed := range []string{".git", "."} {
		t.Run(doomed, func(t *testing.T) {
			h, c := atWork(t)
			h.dir.Git("init")
			h.dir.Git("commit", "--allow-empty", "-m", "first")
			c.ask("clean up")
			c.warnedOf("rm -rf " + h.dir.At(doomed))
			h.beside("elsewhere").exits(0, "revert", "--dir", h.dir.Path)
			require.Contains(t, h.dir.Git("log"), "first")
			require.Equal(t, numbered(), h.dir.Read("a"))
		})
	}
}

func TestRevertFollowsARename(t *testing.T) {
	h, c := atWork(t)
	c.replace("line 3\n", "agent\n")
	c.endTurn()
	h.dir.Remove("a")
	h.dir.Write("src/renamed", numbered("3=agent", "20=mine"))
	for _, paths := range [][]string{nil, {"a"}, {"src"}} {
		h.exits(0, append([]string{"revert", "--"}, paths...)...)
		require.Equal(t, numbered("20=mine"), h.dir.Read("src/renamed"))
		require.False(t, h.dir.Exists("a"))
		h.exits(0, "undo")
	}
}

func TestRevertKeepsToTheTurnsBranchAndNamesLostCommits(t *testing.T) {
	h, c := atWork(t)
	h.env = append(h.env, "PATH="+os.Getenv("PATH"))
	h.dir.Git("init", "-b", "main")
	h.dir.Git("add", ".")
	h.dir.Git("commit", "-m", "first")
	c.ask("commit")
	c.during("Bash", eventFields{"command": "echo agent > b; git commit -am agent"}, time.Second, func() {
		h.dir.Write("b", "agent\n")
		h.dir.Git("commit", "-am", "agent")
	})
	c.endTurn()
	h.dir.Git("switch", "-c", "release")
	out := h.exits(1, "revert")
	require.Contains(t, out.stderr, "made on the branch main, and release is checked out now")
	require.Contains(t, out.stderr, "git checkout main && ckpt revert @t2")
	h.hinted(0, out, "here")
	h.exits(0, "undo")
	h.dir.Git("switch", "main")
	h.dir.Git("branch", "-D", "release")
	h.dir.Git("commit", "--allow-empty", "-m", "my own")
	out = h.exits(1, "revert", "--git")
	h.hinted(0, out, "the files, but not git's state")
	h.exits(0, "undo")
	require.Regexp(t, `off its branch: \w+ my own`, h.hinted(0, out, "overwrite").stderr)
}

func TestEachHintAtAConflictWorks(t *testing.T) {
	h, c := atWork(t)
	c.replace("line 3\n", "agent\n")
	c.shell("rm b")
	h.dir.Write("a", numbered("3=mine"))
	out := h.exits(1, "revert")
	require.Regexp(t, `\nhint: .*--leave a\nhint: .*--markers\nhint: .*--force\n$`, out.stderr)
	for words, code := range map[string]int{"--leave": 0, "--markers": 3, "--force": 0} {
		h.hinted(code, out, words)
		require.True(t, h.dir.Exists("b"))
		require.Equal(t, words != "--force", strings.Contains(h.dir.Read("a"), "mine"))
		h.exits(0, "undo")
	}
}

func TestOrdinaryWorkIsTakenBackWithNoQuestion(t *testing.T) {
	h, c := atWork(t)
	h.dir.Write(".gitignore", "node_modules/\ndist/\n.cache/\n*.pyc\n")
	h.dir.Write("package.json", "{}\n")
	h.dir.Write("main.go", "package main\n")
	writes := func(script string) func() { return func() { c.execute(script) } }
	for name, work := range map[string]func(){
		"an edit":           func() { c.replace("line 3\n", "agent\n") },
		"a new file":        func() { c.edit("src/new", "new\n") },
		"tests":             func() { c.slowly("pytest", writes(`mkdir .cache; echo 1 > .cache/last; printf '\0' > a.pyc`)) },
		"a build":           func() { c.slowly("npm run build", writes("mkdir dist; echo 1 > dist/main.js")) },
		"a quick formatter": func() { c.script("echo formatted > a") },
		"a named formatter": func() { c.slowly("gofmt -w main.go", writes("echo formatted > main.go")) },
		"an install": func() {
			c.slowly("npm i x", writes("mkdir node_modules; echo 1 | tee node_modules/x package.json package-lock.json"))
		},
		"a dev server": func() {
			c.begin("Bash", eventFields{"command": "npm run dev", "run_in_background": true})()
			c.replace("line 3\n", "agent\n")
			c.execute("mkdir dist; echo 1 > dist/main.js")
		},
	} {
		before := h.dir.Tree()
		c.ask(name)
		work()
		c.endTurn()
		h.exits(0, "revert")
		require.Equal(t, before, h.dir.Tree(), name)
	}
}

func TestAFileThatWasMovedOutOfWhatIsLeftOutStays(t *testing.T) {
	for _, command := range []string{"mv data/x y", "./script"} {
		t.Run(command, func(t *testing.T) {
			h, c := atWork(t)
			h.dir.Write(".ckptignore", "/data/\n")
			h.dir.Write("data/x", "precious")
			if st, _ := vfs.Lstat(afero.NewOsFs(), h.dir.At("data/x")); command == "./script" && sys.BirthTime(h.dir.At("data/x"), st.Ino) == 0 {
				t.Skip("this disk keeps no times of birth")
			}
			time.Sleep(30 * time.Millisecond) // a file's times lag behind the clock
			c.ask("move")
			c.during("Bash", eventFields{"command": command}, time.Second, func() { c.execute("mv data/x y") })
			require.Contains(t, h.exits(3, "revert").stderr, "left y: it stays")
			require.Equal(t, "precious", h.dir.Read("y"))
		})
	}
}

func TestTheNextTurnIsTheLastWithAChangeThatLasts(t *testing.T) {
	h, c := atWork(t)
	c.shell("rm b")
	c.ask("a temporary file")
	c.shell("touch temporary")
	c.shell("rm temporary")
	c.ask("whose hooks are lost")
	h.dir.Write("c", "")
	c.endTurn()
	c.ask("edit, and take that back")
	c.shell("touch d")
	end := c.begin("Bash", eventFields{"command": "ckpt revert --conversation this"})
	require.Equal(t, "removed  d\n", h.exits(0, "revert", "--conversation", "this").stdout)
	end()
	out := h.exits(0, "revert")
	require.Equal(t, "added    b\n", out.stdout)
	require.Contains(t, out.stderr, "files also changed later, in @t3")
}

func TestAnAgentsLineThatCannotGoWithoutAnUnsureOneIsNamed(t *testing.T) {
	h, c := atWork(t)
	c.replace("line 3\n", "agent\n")
	c.slowly("npm test", func() { h.dir.Write("a", numbered("3=agent", "4=mine")) })
	require.Contains(t, h.exits(3, "revert").stderr, "left a: the agent's own change to it cannot be taken back without also taking back a change that may be yours")
	require.NotContains(t, h.exits(0, "list", "--turns").stdout, "taken back")
}

func TestARepositoryInThePlaceOfOneThatWasRemovedIsNamed(t *testing.T) {
	h, c := atWork(t)
	h.dir.Git("init")
	h.dir.Git("commit", "--allow-empty", "-m", "first")
	c.ask("start afresh")
	c.warnedOf("rm -rf .git")
	c.endTurn()
	h.dir.Git("init")
	require.Contains(t, h.exits(3, "revert").stderr, "left .git:")
}

func TestRevertWorksFromAFolderThatIsGoneAndQuotesAnyName(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoOddNames)
	h, c := atWork(t)
	c.slowly("./script", func() { h.dir.Write("tab\there", "whose?") })
	c.warnedOf("rm -r " + h.dir.Path)
	h.dir.Mkdir(".")
	h.program = "bash"
	h.env = append(h.env, "PATH="+os.Getenv("PATH"))
	out := h.exits(3, "-c", `rmdir "$PWD"; ckpt revert --dry-run; ckpt revert -- . $'tab\there'`)
	require.Contains(t, out.stderr, "a dry run has nothing to compare with")
	require.Contains(t, out.stderr, `--unsure -- . $'tab\011here'`)
	require.Equal(t, numbered(), h.dir.Read("a"))
}

func TestYourEditToATrackedFileOrADatabaseIsNoBuildOutput(t *testing.T) {
	testkit.Need(t, "sqlite3")
	h, c := atWork(t)
	sql := func(database, statement string) {
		out, err := exec.CommandContext(h.ctx, "sqlite3", h.dir.At(database), statement).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	h.dir.Write(".gitignore", "build/\n*.db\n.coverage\n")
	h.dir.Write("build/make.sh", "old")
	h.dir.Write("build/out", "old")
	h.dir.Git("init")
	h.dir.Git("add", "--force", "build/make.sh")
	nested := h.dir.Sub("lib")
	nested.Write("build/make.sh", "old")
	nested.Git("init")
	nested.Git("add", "build")
	sql("app.db", "create table t(x)")
	sql(".coverage", "create table t(x)")
	c.ask("test it")
	c.slowly("npm test", func() {
		h.dir.Write("build/make.sh", "mine")
		nested.Write("build/make.sh", "mine")
		h.dir.Write("build/out", "built")
		for _, database := range []string{"app.db", ".coverage", "new.db"} {
			sql(database, "create table more(x)")
		}
	})
	var unsure []string
	for _, note := range decode[turn.Reverted](t, h.exits(3, "revert", "--json")).Unsure {
		unsure = append(unsure, note.Path)
	}
	require.Equal(t, []string{"app.db", "build/make.sh", "lib/build/make.sh"}, unsure)
	require.Equal(t, "mine", h.dir.Read("build/make.sh"))
	require.Equal(t, "old", h.dir.Read("build/out"))
}

func TestAPathThatTheTurnHadLeftOutIsStillAtThePrompt(t *testing.T) {
	h, c := atWork(t)
	c.shell("echo a > .ckptignore")
	c.warnedOf("rm a")
	found := regexp.MustCompile(`left a: .*; a rollback of that path to checkpoint (\d+) restores it`).FindStringSubmatch(h.exits(3, "revert").stderr)
	require.NotNil(t, found)
	h.exits(0, "rollback", found[1], "--", "a")
	require.Equal(t, numbered(), h.dir.Read("a"))
}

func TestRevertDoesNotTakeAnEarlierTurnForOneThatNoHookCouldRecord(t *testing.T) {
	h, c := atWork(t)
	c.shell("echo first > first")
	c.ask("go on")
	c.shell("echo good > good")
	c.endTurn()
	queue := h.glob(h.store.At("hooks/*.lock"))[0]
	require.NoError(t, os.Remove(queue))
	require.NoError(t, os.Mkdir(queue, 0o700))
	require.Contains(t, c.send(c.prompt, eventFields{"prompt": "more"}), "no checkpoint")
	require.NoError(t, os.Remove(queue))

	require.Contains(t, h.exits(1, "revert").stderr, "'ckpt revert @t2' takes back the last turn that is on record")
	c.ask("again")
	c.shell("echo bad > bad")
	h.exits(0, "revert")
	require.False(t, h.dir.Exists("bad"))
	h.exits(1, "revert")
	require.True(t, h.dir.Exists("good"))

	h.exits(0, "revert", "@t2")
	h.exits(0, "revert")
	require.False(t, h.dir.Exists("first"))
}

func TestARepositoryThatACallReplacesIsToldOfAndComesBack(t *testing.T) {
	h, c := atWork(t)
	h.dir.Git("init")
	h.dir.Git("commit", "--allow-empty", "-m", "first")
	c.ask("start afresh")
	c.shell("test -e none && rm -rf .git; true")
	require.Empty(t, c.told)
	h.runHint(c.warnedOf("rm -rf .git && git init -q"))
	require.Contains(t, h.dir.Git("log"), "first")
}

func TestARevertSaysThatANewRepositoryStays(t *testing.T) {
	h, c := atWork(t)
	c.shell("git init -q")
	require.Contains(t, h.exits(0, "revert").stderr, "which stays")
	require.Contains(t, h.exits(0, "revert", "@turn", "--git").stderr, "kept .git: it is a new repository")
}

func TestAnUndoHasATurnCountAgainWhoseRevertFoundNothingToChange(t *testing.T) {
	for _, first := range []string{"revert", "rollback @prompt"} {
		t.Run(first, func(t *testing.T) {
			h, c := atWork(t)
			c.shell("touch good")
			c.ask("go wrong")
			c.shell("touch bad")
			c.endTurn()
			h.exits(0, strings.Fields(first)...)
			require.Contains(t, h.exits(0, "revert", "@turn").stderr, "nothing to change")
			h.exits(0, "undo")
			require.Equal(t, "removed  bad\n", h.exits(0, "revert").stdout)
		})
	}
}

func TestAFolderThatACommandReplacesComesBackAsItWas(t *testing.T) {
	for _, command := range []string{
		"rm -r build && cp -r src build", "mv build old; mv src build", "if [ -d none ]; then mkdir new; else cp -r src new; fi",
	} {
		t.Run(command, func(t *testing.T) {
			h, c := atWork(t)
			h.dir.Write("src/new", "1")
			h.dir.Write("build/old", "2")
			before := h.dir.Tree()
			c.ask("replace it")
			c.shell(command)
			h.exits(0, "revert")
			require.Equal(t, before, h.dir.Tree())
		})
	}
}

func TestARevertNamesTheLaterTurnsThatChangedNothingSaved(t *testing.T) {
	h, c := atWork(t)
	h.dir.Write(".ckptignore", "data/\n")
	h.dir.Write("data/rows", "precious")
	c.ask("do well")
	c.shell("touch good")
	c.ask("clean up")
	c.during("Bash", eventFields{"command": "./script"}, time.Second, func() { h.dir.Remove("data/rows") })
	require.Contains(t, h.exits(0, "revert").stderr, "this is not the latest turn: the agent changed nothing that ckpt saves in @t3")
}

func TestARevertOfATurnThatChangedOnlyGitsStateIsNotDone(t *testing.T) {
	h, c := atWork(t)
	h.dir.Git("init")
	h.dir.Git("commit", "--allow-empty", "-m", "first")
	h.dir.Git("branch", "idea")
	c.ask("clean up")
	c.shell("git branch -D idea")
	require.Contains(t, h.exits(3, "revert").stderr, "to take back git's state too: ckpt revert @t2 --git")
	h.exits(0, "revert", "@t2", "--git")
	require.Contains(t, h.dir.Git("branch"), "idea")
	h.exits(0, "revert", "@t2")
}
