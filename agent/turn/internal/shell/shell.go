// Package shell reads a shell command, and says which paths it writes and removes. It runs nothing.
//
// Whatever it does not know means that the command may write anything else: a program that is not in
// its table, a flag that the program's row lacks, a value that only running would tell, or text that
// does not parse. A wrong "only reads" would lose data, so the tests hold each row to the real program.
package shell

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// Disk is the view of the disk that a command is read against. Its paths are absolute.
type Disk interface {
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	// Resolve returns a path with no symlink in it.
	Resolve(path string) string
	// Worktrees returns the linked worktrees of the repository whose work tree is a folder.
	Worktrees(folder string) []string
}

// Effects are what a command does to files. The paths are absolute and clean.
type Effects struct {
	// Writes are single paths that it makes or changes.
	Writes []string
	// Trees are paths that it makes or changes, with all below them.
	Trees []string
	// Removes are paths that it removes, with all below them.
	Removes []string
	// Packages are a package manager's manifest, lock files and folder.
	Packages []string
	// Reaches are paths at or below which it may write anything. Checkouts are git's work trees in which it may change all that git
	// does not ignore, and Repositories the work trees whose repositories it may change.
	Reaches, Checkouts, Repositories []string
	// Destroys are the paths whose content is lost, since it removes or overwrites them. They are free of symlinks.
	Destroys []string
	// Discards are the work trees in which git throws away changes to tracked files, and Cleans the folders in which it removes other files.
	Discards, Cleans []string
	// Unset are the variables that it has used, and that have no value.
	Unset []string
	// Missing are the folders that it enters with cd, and that are not there yet.
	Missing []string
	// Anything says that it may write other paths too.
	Anything bool
	// Background says that a part of it goes on after the command has returned.
	Background bool
}

const (
	// maxCommand is the longest command that is read, and maxSteps bounds the work on one.
	maxCommand = 256 << 10
	maxSteps   = 5000
	maxDepth   = 50
	// maxFields is how many paths one glob may come to.
	maxFields = 200_000
)

// Read returns the effects of a command that starts in a folder. getenv gives the variables that the command has not set itself.
// The real shell may have others, so a command that writes by any of those but HOME may write anything else too.
func Read(command, folder string, getenv func(name string) string, disk Disk) Effects {
	return gather(folder, getenv, disk, func(r *reader, in *scope) { r.script(command, in) })
}

func gather(folder string, getenv func(name string) string, disk Disk, script func(*reader, *scope)) Effects {
	r := newReader(folder, getenv, disk)
	script(r, r.newScope())
	r.settleRuledOut()
	if r.Anything { // or else no path depends on a fork
		r.readCourses(script)
	}
	r.Destroys = byFolderIfCrowded(r.Destroys)
	for _, folders := range [][]string{r.Checkouts, r.Repositories, r.Discards, r.Cleans} {
		for i, folder := range folders {
			folders[i] = disk.Resolve(folder)
		}
	}
	for _, paths := range []*[]string{&r.Writes, &r.Trees, &r.Removes, &r.Packages, &r.Reaches, &r.Checkouts, &r.Repositories, &r.Destroys, &r.Discards, &r.Cleans, &r.Unset, &r.Missing} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return r.Effects
}

// reader gathers the effects of one command.
type reader struct {
	Effects
	disk         Disk
	getenv       func(name string) string
	start        string
	steps, depth int
	// input is the here-document of the present statement.
	input string
	// functions are the ones that the command has declared, and moves the paths that it has moved so far.
	functions []*syntax.FuncDecl
	moves     []move
	// guesses counts the variables that statements have taken from getenv, and the programs that run in an assumed state.
	guesses int
	// madeFolders and goneFolders are the folders that the command has made and removed so far.
	madeFolders, goneFolders []string
	// ruledOut has what it would write in the branches that a test rules out.
	ruledOut Effects
	// exitTrap is the command that the present shell runs at its end.
	exitTrap string
	// links has the path that each link which it has made leads to.
	links map[string]string
	// forked has the variables that the two sides of some fork have set otherwise.
	forked map[string]bool
	// forks counts the places at which a test decides the shell's state. course is nil in the first reading.
	forks  int
	course *course
	// jumps has the states from which a break, a continue or a return has left the nearest loop or function.
	jumps map[string]*[]*scope
	// listed counts the entries of folders that it has read.
	listed int
}

func newReader(start string, getenv func(name string) string, disk Disk) *reader {
	return &reader{
		disk: disk, getenv: getenv, start: start,
		links: make(map[string]string), forked: make(map[string]bool), jumps: make(map[string]*[]*scope),
	}
}

func (r *reader) newScope() *scope {
	return &scope{disk: r.disk, folder: r.start, variables: make(map[string]string)}
}

func (r *reader) script(text string, in *scope) {
	// The parser descends once for each bracket, so their number is bounded too.
	if len(text) > maxCommand || strings.Count(text, "(")+strings.Count(text, "{") > maxSteps {
		r.Anything = true
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		r.Anything = true
		return
	}
	syntax.Walk(file, hideQuoting)
	r.wholeShell(file.Stmts, in)
}

// wholeShell reads all that one shell runs: its statements, and then its trap. The shell may end anywhere, so
// the trap's writes are only saved, and a variable that is not set at the end is not known.
func (r *reader) wholeShell(all []*syntax.Stmt, in *scope) {
	outer := r.exitTrap
	r.exitTrap = ""
	r.statements(all, in)
	if r.exitTrap != "" {
		atEnd := in.fork()
		atEnd.ruleOut()
		atEnd.isLost = true
		r.script(r.exitTrap, atEnd)
	}
	r.exitTrap = outer
}

// hideQuoting has the expander refuse ${NAME@Q} and its like. It would panic if the value were unknown.
func hideQuoting(node syntax.Node) bool {
	if use, isVariable := node.(*syntax.ParamExp); isVariable && use.Exp != nil && use.Exp.Op == syntax.OtherParamOps {
		use.Param = nil
	}
	return true
}

func (r *reader) statements(all []*syntax.Stmt, in *scope) {
	for _, statement := range all {
		r.statement(statement, in)
		in.folder = cmp.Or(in.folder, in.staysIn)
		in.staysIn = ""
		in.piped = nil
	}
}

func (r *reader) statement(s *syntax.Stmt, in *scope) {
	r.steps++
	if r.steps > maxSteps || r.depth > maxDepth {
		r.Anything = true
		return
	}
	r.depth++
	defer func() { r.depth-- }()
	if s.Background || s.Coprocess {
		r.Background = true
		in = in.fork()
	}
	r.input = ""
	for _, redirect := range s.Redirs {
		r.redirect(redirect, in)
	}
	r.command(s.Cmd, in)
	r.Anything = r.Anything || r.guesses > 0
}

func (r *reader) command(command syntax.Command, in *scope) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		r.call(c, in)
	case *syntax.BinaryCmd:
		r.binary(c, in)
	case *syntax.Block:
		r.statements(c.Stmts, in)
	case *syntax.Subshell:
		r.wholeShell(c.Stmts, in.fork())
	case *syntax.IfClause:
		r.conditional(c, in)
	case *syntax.ForClause:
		r.forLoop(c, in)
	case *syntax.WhileClause:
		r.repeated(c, in)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			r.statement(c.Stmt, in)
		}
	case *syntax.DeclClause:
		r.declaration(c, in)
	case *syntax.TestClause:
		r.substitutions(c, in)
		r.noteTested(c, in)
	case *syntax.ArithmCmd:
		r.substitutions(c, in)
		r.noteTested(c, in)
	case *syntax.LetClause:
		r.Anything = true
		r.substitutions(c, in)
		if slices.ContainsFunc(c.Exprs, isPlainWord) { // such as "i += 1", which the parser does not look into
			r.doubtVariables(in)
		}
	case *syntax.CaseClause:
		r.substitutions(c.Word, in)
		r.noteTested(c.Word, in)
		r.cases(c.Word, c.Items, in)
	case *syntax.FuncDecl:
		r.Anything = true // a function may take the place of any program, in ways that are not followed
		r.functions = append(r.functions, c)
	default:
		r.Anything = true
		in.forgetAll()
	}
}

func (r *reader) binary(c *syntax.BinaryCmd, in *scope) {
	switch c.Op {
	case syntax.AndStmt:
		failed := r.attempt(c.X, in, false)
		r.statements([]*syntax.Stmt{c.Y}, in)
		r.join(in, failed)
	case syntax.OrStmt:
		failed := r.attempt(c.X, in, true)
		r.statements([]*syntax.Stmt{c.Y}, failed)
		r.join(in, failed)
	default: // a pipe
		writer, next := in.fork(), in.fork()
		r.statement(c.X, writer)
		if _, isAlone := c.X.Cmd.(*syntax.CallExpr); isAlone {
			next.piped = writer.piped
		}
		r.statement(c.Y, next)
	}
}

func (r *reader) redirect(redirect *syntax.Redirect, in *scope) {
	if redirect.Hdoc != nil {
		r.substitutions(redirect.Hdoc, in)
		r.input = redirect.Hdoc.Lit()
	}
	switch redirect.Op {
	case syntax.RdrIn, syntax.DplIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		r.substitutions(redirect.Word, in)
		return
	case syntax.DplOut:
		if target := redirect.Word.Lit(); target != "" && strings.Trim(target, "0123456789-") == "" {
			return // another descriptor
		}
	}
	r.Anything = r.Anything || in.isAssumed && redirect.Word.Lit() != "/dev/null"
	for _, file := range r.expandAll([]*syntax.Word{redirect.Word}, in) {
		r.note(&r.Writes, file, in)
		if redirect.Op != syntax.AppOut && redirect.Op != syntax.AppAll && redirect.Op != syntax.RdrInOut {
			r.overwrite(file, in)
		}
	}
}

// note adds a path to one of the lists. If the path is not known, the command may write anything.
func (r *reader) note(list *[]string, given string, in *scope) {
	path := in.absolute(given)
	switch {
	case given == "", path != "" && !isFile(path):
	case path == "", len(*list) > maxSteps:
		r.Anything = true
	case in.isRuledOut && list == &r.Writes:
		r.note(&r.ruledOut.Writes, path, in)
	case in.isRuledOut && list == &r.Trees:
		r.note(&r.ruledOut.Trees, path, in)
	default:
		*list = append(*list, path)
		r.reachThroughLinks(path, list)
	}
}

// isFile is false for a path that is not known, and for a device or a setting of the kernel.
func isFile(path string) bool {
	isDevice := strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")
	return path != "" && !isDevice && !strings.HasPrefix(path, "/proc/") && !strings.HasPrefix(path, "/sys/")
}

// absolute returns a path as the kernel reads it, where ".." leads to the parent of a symlink's target. It returns nothing for a path that is not known.
func (s *scope) absolute(path string) string {
	before, after, goesUp := strings.Cut("/"+path+"/", "/../")
	if !goesUp || s.logical(path) == "" {
		return s.logical(path)
	}
	above := slash.Dir(s.disk.Resolve(s.logical(cmp.Or(strings.TrimPrefix(before+"/", "/"), "."))))
	return s.absolute(above + "/" + after)
}

// logical returns a path as cd reads it, where ".." takes off the last name.
func (s *scope) logical(path string) string {
	switch {
	case strings.Contains(path, unknown):
		return ""
	case slash.IsAbs(path) && slash.FromShell(path) == "":
		return ""
	case slash.IsAbs(path):
		return slash.Clean(slash.FromShell(path))
	case s.folder == "", strings.Contains(s.folder, unknown):
		return ""
	}
	return slash.Join(s.folder, path)
}

// list reads a folder as it is before the command. If the command has changed that folder by now, the list may be wrong.
func (r *reader) list(folder string) ([]fs.DirEntry, error) {
	changes := func(path string) bool { return holds(path, folder) || slash.Dir(path) == folder }
	r.Anything = r.Anything || slices.ContainsFunc(r.Writes, changes) || slices.ContainsFunc(r.Trees, changes)
	entries, err := r.disk.ReadDir(folder)
	r.listed += len(entries)
	return entries, err
}
