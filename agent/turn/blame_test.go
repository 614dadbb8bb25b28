package turn_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/agent/turn"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/workspace"
	"github.com/ckpt/ckpt/store"
)

// turnOf is a whole turn, in which each command is a call.
func (p *project) turnOf(commands ...string) {
	active := p.begin("c")
	for _, command := range commands {
		p.run(active, command)
	}
	must(active.End(p.t.Context()))
}

// blamed returns each line of a file with its turn or its author.
func (p *project) blamed(path string, ranges ...turn.Range) string {
	found, err := p.log.Blame(p.t.Context(), path, ranges...)
	require.NoError(p.t, err)
	var rows []string
	for _, line := range found.Lines {
		who := string(line.Author)
		if line.Author == turn.ByAgent {
			who = ""
		}
		rows = append(rows, line.Text+"="+who+line.Turn)
	}
	return strings.Join(rows, " ")
}

func (p *project) add(path, line string) { p.Write(path, p.Read(path)+line+"\n") }

func TestBlameAgreesWithGitOnAHistoryThatIsReplayedAsTurns(t *testing.T) {
	t.Parallel()
	const turns = 30
	p := newProject(t)
	p.Git("init")
	rng := rand.New(rand.NewPCG(28, 1))
	files := []string{"a", "src/b"}
	turnOfCommit := make(map[string]string)
	serial := 0
	for n := range turns {
		active := p.begin("c")
		p.during(active, turn.Call{Files: []string{"."}}, func() {
			i := cmp.Or(n%2, rng.IntN(2)*min(n, 1))
			content, _ := os.ReadFile(p.At(files[i])) // which is not there at first
			lines := slices.Collect(strings.Lines(string(content)))
			at := rng.IntN(len(lines) + 1)
			lines = slices.Delete(lines, at, min(at+rng.IntN(3), len(lines)))
			for range 1 + rng.IntN(3) + 10*max(2-n, 0) {
				serial++
				lines = slices.Insert(lines, rng.IntN(len(lines)+1), fmt.Sprintf("line %d\n", serial))
			}
			if n%7 == 6 {
				p.Remove(files[i])
				files[i] = fmt.Sprint("moved/", n)
			}
			p.Write(files[i], strings.Join(lines, ""))
		})
		must(active.End(t.Context()))
		p.Git("add", "-A")
		p.Git("commit", "-m", active.Turn)
		turnOfCommit[strings.TrimSpace(p.Git("rev-parse", "HEAD"))] = active.Turn
	}
	for _, file := range files {
		var want []string
		for _, row := range regexp.MustCompile(`(?m)^(\w{40}) .*\) (line \d+)$`).FindAllStringSubmatch(p.Git("blame", "-l", "--root", file), -1) {
			want = append(want, row[2]+"="+turnOfCommit[row[1]])
		}
		require.Greater(t, len(want), 15)
		require.Equal(t, strings.Join(want, " "), p.blamed(file))
	}
}

func TestBlameTellsEachKindOfAuthor(t *testing.T) {
	p := newProject(t)
	p.Write("a", "old\r\n")
	active := p.begin("c")
	p.during(active, turn.Call{Edits: []turn.Edit{{File: "a", Old: "old\r\n", New: "old\r\nagent\n"}}}, func() {
		p.Write("a", "typed\nold\r\nagent\n")
	})
	slow := turn.Call{ID: "slow", Command: "npm test"}
	must(active.BeginCall(t.Context(), slow))
	p.add("a", "doubtful")
	must(turn.In(p.found()).Relay(t.Context(), turn.Event{Kind: turn.Done, Conversation: "c", Call: slow}, workspace.Delivery{Heard: time.Now().Add(time.Minute)}))
	must(active.End(t.Context()))
	p.add("a", "between")
	p.begin("c")
	p.add("a", "unsaved")
	before := p.Tree()

	require.Equal(t, "typed=other old=older agent=@t1 doubtful=unsure@t1 between=other unsaved=other", p.blamed("a"))
	require.Equal(t, "old=older between=other unsaved=other", p.blamed("a", turn.Range{From: 2, To: 2}, turn.Range{From: 5}))
	found := must(p.log.Within("another").Blame(t.Context(), p.At("a")))
	require.Len(t, found.Turns, 1)
	require.Contains(t, found.Lines[3].Reason, "npm test")
	require.Zero(t, found.Lines[5].Checkpoint)
	require.Equal(t, before, p.Tree())
}

func TestBlameSeesWhatAnOpenCallHasWritten(t *testing.T) {
	p := newProject(t)
	p.Write("a", "old\n")
	must(p.begin("c").BeginCall(t.Context(), turn.Call{Edits: []turn.Edit{{File: "a", Old: "old\n", New: "old\nnew\n"}}}))
	p.add("a", "new")
	require.Equal(t, "old=older new=@t1", p.blamed("a"))
}

func TestBlameFollowsEachWayToRenameAFile(t *testing.T) {
	for name, commands := range map[string][]string{
		"in one call":      {"mv a b"},
		"new file first":   {"cp a b", "rm a"},
		"old file first":   {"rm a", "printf 'one\\ntwo\\n' > b"},
		"not saved so far": nil,
		"onto another":     {"echo other > b", "mv a b"},
		"and written anew": {"mv a b", "rm b", "printf 'one\\ntwo\\n' > b"},
	} {
		p := newProject(t)
		p.turnOf("echo one > a")
		p.turnOf("echo two >> a")
		p.turnOf(commands...)
		if commands == nil {
			require.NoError(t, os.Rename(p.At("a"), p.At("b")))
		}
		require.Equal(t, "one=@t1 two=@t2", p.blamed("b"), name)
		require.Equal(t, "a", must(p.log.Blame(t.Context(), "b")).Lines[0].Path, name)
	}
}

func TestLineThatIsBroughtBackKeepsItsAuthor(t *testing.T) {
	p := newProject(t)
	p.turnOf("printf '1\\n2\\n3\\n4\\n5\\n' > a")
	p.turnOf("printf '2\\n3\\n4\\n5\\n' > a")
	p.add("a", "typed")
	p.revert("@t2")
	const want = "1=@t1 2=@t1 3=@t1 4=@t1 5=@t1 typed=other"
	require.Equal(t, want, p.blamed("a"))

	p.turnOf("rm a")
	p.revert("@t3")
	require.Equal(t, want, p.blamed("a"))

	p.turnOf("echo gone > a")
	abandoned := p.head()
	_, _, err := p.log.Rollback(t.Context(), "@prompt", fsdir.RollbackOptions{})
	require.NoError(t, err)
	require.Equal(t, want, p.blamed("a"))

	_, _, err = p.log.Rollback(t.Context(), abandoned.ID.String(), fsdir.RollbackOptions{Paths: []string{"a"}})
	require.NoError(t, err)
	require.Equal(t, "gone=ckpt", p.blamed("a"))
}

func TestLineThatGitHasSetAsideKeepsItsAuthor(t *testing.T) {
	p := newProject(t)
	p.Write("a", "old\n")
	p.Git("init")
	p.Git("add", ".")
	p.Git("commit", "-m", "first")
	p.turnOf("echo agent >> a; echo agent > b")
	active := p.begin("c")
	p.during(active, turn.Call{Command: "git stash -u"}, func() { p.Git("stash", "-u") })
	p.during(active, turn.Call{Command: "git stash pop"}, func() { p.Git("stash", "pop") })
	require.Equal(t, "old=older agent=@t1", p.blamed("a"))
	require.Equal(t, "agent=@t1", p.blamed("b"))
}

func TestBlameIsUnsureWhereTheRecordHasAGap(t *testing.T) {
	p := newProject(t)
	p.turnOf("echo one > a")
	p.add("a", "typed")
	p.turnOf()
	promptOfThird := p.head()
	p.turnOf("echo two >> a", "echo three >> a")
	require.NoError(t, p.store.Discard(t.Context(), p.Path, promptOfThird.ID))
	require.Equal(t, "one=@t1 typed=unsure two=unsure three=unsure", p.blamed("a"))

	p.turnOf("echo 1 > b", "echo 2 >> b")
	require.NoError(t, p.store.Discard(t.Context(), p.Path, p.head().Parent))
	require.Equal(t, "1=unsure@t4 2=unsure@t4", p.blamed("b"))

	p.turnOf("echo b > .ckptignore")
	p.add("b", "3")
	p.turnOf("rm .ckptignore")
	require.Equal(t, "3=unsure", p.blamed("b", turn.Range{From: 3}))
}

func TestBlameRefusesWhatHasNoLinesOnRecord(t *testing.T) {
	p := newProject(t)
	p.Write("a", "one\n")
	_, err := p.log.Blame(t.Context(), "a")
	require.ErrorIs(t, err, store.ErrNotFound)

	p.Write(".ckptignore", "secret*\n")
	p.Write("secret", "key\n")
	p.Write("image", "\x00")
	p.Write("huge", strings.Repeat("x", 8<<20+1))
	p.Write("../outside", "text\n")
	p.Symlink("../outside", "link")
	p.Symlink("a", "alias")
	p.begin("c")
	p.Write("secret2", "key\n")
	for path, cause := range map[string]string{
		"secret": "leave out", "secret2": "leave out", "image": "binary", "huge": "over 8", "link": "outside", "none": "no file", ".": "not a file",
	} {
		_, err := p.log.Blame(t.Context(), path)
		require.ErrorContains(t, err, cause, path)
	}
	for r, cause := range map[turn.Range]string{{}: "from 1", {From: 2, To: 1}: "from 1", {From: 2}: "only 1 line"} {
		_, err := p.log.Blame(t.Context(), "a", r)
		require.ErrorContains(t, err, cause)
	}
	require.Equal(t, "one=older", p.blamed("alias"))
}

func TestUndoOfARollbackKeepsTheAuthors(t *testing.T) {
	p := newProject(t)
	p.turnOf("echo one > a")
	_, _, err := p.log.Rollback(t.Context(), "@prompt", fsdir.RollbackOptions{})
	require.NoError(t, err)
	must(p.log.Undo(t.Context(), fsdir.UndoOptions{}))
	require.Equal(t, "one=@t1", p.blamed("a"))
}

func TestBlameTellsEqualLinesApartByTheirPlace(t *testing.T) {
	for _, savesMidway := range []bool{false, true} {
		p := newProject(t)
		p.Write("a", "1\n2\n3\n")
		p.during(p.begin("c"), turn.Call{Edits: []turn.Edit{{File: "a", Old: "3\n", New: "3\nend\n"}}}, func() {
			if savesMidway {
				p.add("a", "end")
				must(fsdir.New(p.store).Create(t.Context(), p.Path, fsdir.CreateOptions{}))
			}
			p.Write("a", "end\n1\n2\n3\nend\n")
		})
		require.Equal(t, "end=other 1=older 2=older 3=older end=@t1", p.blamed("a"), savesMidway)
	}
}
